#!/bin/sh
# Writes a task's events straight to Kafka, with kcat alone. Its ids are fixed, so a second run changes nothing.
#
#   eval "$(treemem env)"; sh examples/kcat.sh; treemem resume --space kcat-example laptops
set -eu

tenant=${TREEMEM_TENANT:-default}
space=kcat-example

# event ID TYPE DATA prints one record: its key, a bar, and its value.
event() {
  printf '%s/%s|' "$tenant" "$space"
  printf '{"specversion": "1.0", "id": "%s", "source": "kcat", "type": "treemem.%s.v1", ' "$1" "$2"
  printf '"tenant": "%s", "space": "%s", "data": %s}\n' "$tenant" "$space" "$3"
}

# With librdkafka's default partitioner, the records would land on the wrong partition, as dead letters.
{
  event budget remembered '{"type": "constraint", "task": "laptops", "content": {"text": "Budget is at most 5000"}}'
  event compare staged '{"task": "laptops", "name": "compare"}'
  event offer remembered '{"type": "result", "task": "laptops", "content": {"text": "Supplier B: 3800, 三日后达"}}'
} | kcat -P -K '|' -b "${TREEMEM_KAFKA:?name the brokers}" -t "${TREEMEM_KAFKA_TOPIC:-treemem.events}" \
  -X partitioner=murmur2_random -X acks=all -X enable.idempotence=true
