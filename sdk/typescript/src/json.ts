/** Encodes requests as JSON, and refuses what `JSON.stringify` would silently drop or change. */

import { describe, InvalidInput } from "./errors.js";

const BYTES_PER_CALL = 8192;

/** Returns a deep copy that holds only JSON values. Bytes become Base64, and a `Set` becomes an array. */
export function toJson<T>(value: T): T {
  try {
    return JSON.parse(JSON.stringify(value, replacer));
  } catch (error) {
    if (error instanceof InvalidInput) throw error;
    throw new InvalidInput(`an argument is not JSON: ${describe(error)}`, { cause: error });
  }
}

/** Returns the value that a text holds, or `undefined` if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Returns whether a value is an object with named fields. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function replacer(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const given = this[name]; // `value` has been through its `toJSON` already.
  if (given instanceof ArrayBuffer) return toBase64(new Uint8Array(given));
  if (given instanceof Uint8Array) return toBase64(given);
  if (given instanceof Set) return [...given];
  if (given instanceof Map) return Object.fromEntries(given);
  if (given instanceof Date && value === null) throw new InvalidInput(`${name}: the Date is invalid`);
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new InvalidInput(`${name}: holds NaN or infinity, which JSON cannot carry`);
  }
  if (given instanceof Promise || given instanceof Blob) {
    throw new InvalidInput(`${name}: holds a Promise or a Blob; give its value or its bytes`);
  }
  return value;
}

function toBase64(bytes: Uint8Array): string {
  let binary = "";
  for (let start = 0; start < bytes.length; start += BYTES_PER_CALL) {
    binary += String.fromCharCode(...bytes.subarray(start, start + BYTES_PER_CALL));
  }
  return btoa(binary);
}
