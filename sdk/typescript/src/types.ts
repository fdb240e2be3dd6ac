/** Derives the types of the calls' options and results from those generated from the OpenAPI document. */

import type { components, operations, paths } from "./openapi.js";

type Schemas = components["schemas"];
type Json<Message> = Message extends { content: { "application/json": infer Value } } ? Value : never;

/** The name of a route under `/v1`. */
export type Route = {
  [Name in keyof operations]: `/v1/${Name}` extends keyof paths ? Name : never;
}[keyof operations];
export type Reply<R extends Route> = Json<operations[R]["responses"][200]>;
type Body<R extends Route> = Json<operations[R]["requestBody"]>;

type TimeField = "at" | "since" | "until" | "valid_at" | "as_of" | "to";
/** A request's fields, of which those that take a time also take a `Date`. */
export type Fields<R extends Route> = {
  [Name in keyof Body<R>]: Body<R>[Name] | (Name extends TimeField ? Date : never);
};

/** The options that every call takes. */
export interface CallOptions {
  /** Replaces the client's timeout for this call, in seconds. */
  timeout?: number;
  /** Aborts the call, which then throws the signal's reason. A write may still have happened. */
  signal?: AbortSignal;
}

type SetByClient = "space" | "agent" | "release" | "cursor" | "timeout";
/** A call's options: its route's fields, without those that the client sets and those `Given` as arguments. */
export type Options<R extends Route, Given extends keyof Fields<R> = never> = CallOptions &
  Omit<Fields<R>, SetByClient | Given>;

/** Where the client reports notices and lost writes. `console` is one. */
export interface Logger {
  warn(message: string): void;
  error(message: string): void;
}

/** A step to give to `plan`: a title, or a title with its parts. */
export type PlannedStep = string | { title: string; steps?: readonly PlannedStep[] };

export type Answer = Schemas["Answer"];
export type Change = Schemas["Change"];
export type ClaimStatus = Schemas["ClaimStatus"];
export type Context = Schemas["Context"];
export type Entity = Schemas["Entity"];
export type Erasure = Schemas["Erasure"];
export type EventRecord = Schemas["EventRecord"];
export type Finding = Schemas["Finding"];
export type Flag = Schemas["Flag"];
export type Hit = Schemas["Hit"];
export type Node = Schemas["Node"];
export type Policy = Schemas["Policy"];
export type PolicyChange = Schemas["PolicyChange"];
export type Problem = Schemas["Problem"];
export type Recovery = Schemas["Recovery"];
export type Relation = Schemas["Relation"];
export type Reversal = Schemas["Reversal"];
export type Snapshot = Reply<"snapshots">["items"][number];
export type Step = Schemas["Step"];
export type Task = Schemas["Task"];
export type TracedNode = Schemas["TracedNode"];
