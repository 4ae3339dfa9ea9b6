-- The walk_ statements give rows from an id on, and all but the brief one have the same columns. A table holds its processes one
-- after the other, in the order of their keys, and the rows of each in the order in which they began.
-- The numbers under memoryKind are those of MemoryKind: 3 is device memory, and 64 a graph.

-- name: walk_blocks
SELECT _id_, processKey, memoryKind, deviceId, allocStack AS stack, bytes, address, start, end,
       allocOrder AS startOrder, freeOrder AS endOrder, callTime, iif(name, name, api) AS name, threadId,
       streamId, 0 AS captureId,
       0 AS label, 0 AS gradEnabled, NULL AS paddingBytes
FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_imports
SELECT _id_, processKey, memoryKind, deviceId, allocStack AS stack, bytes, address, start, end,
       allocOrder AS startOrder, freeOrder AS endOrder, callTime, api AS name, threadId, streamId, 0 AS captureId,
       0 AS label, 0 AS gradEnabled, NULL AS paddingBytes
FROM ImportedMemory WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_objects
SELECT _id_, processKey, memoryKind, deviceId, allocStack AS stack, bytes, address, start, end,
       allocOrder AS startOrder, freeOrder AS endOrder, callTime, api AS name, threadId, streamId, 0 AS captureId,
       0 AS label, 0 AS gradEnabled, NULL AS paddingBytes
FROM DriverObject WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_pool_blocks
SELECT _id_, processKey, 3 AS memoryKind, deviceId, stack, bytes, address, start, end, allocOrder AS startOrder,
       freeOrder AS endOrder, 0 AS callTime, pool AS name, threadId, streamId, captureId, label, gradEnabled,
       nullif(paddingBytes, -1) AS paddingBytes
FROM FrameworkBlock WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_brief_pool_blocks
SELECT processKey, deviceId, stack, bytes, start, end, allocOrder, freeOrder, label
FROM FrameworkBlock WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_ranges
SELECT _id_, processKey, 3 AS memoryKind, -1 AS deviceId, 0 AS stack, 0 AS bytes, 0 AS address, start, end,
       startOrder, endOrder, 0 AS callTime, name, threadId, 0 AS streamId, 0 AS captureId,
       0 AS label, 0 AS gradEnabled, NULL AS paddingBytes
FROM NamedRange WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_launches
SELECT _id_, processKey, iif(graphId, 64, 3) AS memoryKind,
       coalesce((SELECT deviceId FROM ProcessGpu d WHERE d.processKey = l.processKey AND d.gpuKey = l.gpuKey), -1)
         AS deviceId,
       0 AS stack, 0 AS bytes, graphId AS address, time AS start, 0 AS end, eventOrder AS startOrder, 0 AS endOrder,
       0 AS callTime, name, threadId, streamId, 0 AS captureId,
       0 AS label, 0 AS gradEnabled, NULL AS paddingBytes
FROM Launch l WHERE _id_ >= :firstId ORDER BY _id_

-- name: walk_live_blocks
SELECT _id_, processKey, memoryKind, deviceId, allocStack AS stack, bytes, address, start, end,
       allocOrder AS startOrder, freeOrder AS endOrder, callTime, api AS name, threadId, streamId, 0 AS captureId,
       0 AS label, 0 AS gradEnabled, NULL AS paddingBytes
FROM CUPTI_ACTIVITY_KIND_MEMORY
WHERE _id_ >= :firstId AND _id_ < :endId AND (freeOrder = 0 OR freeOrder > :eventOrder) ORDER BY _id_

-- name: walk_live_pool_blocks
SELECT _id_, processKey, 3 AS memoryKind, deviceId, stack, bytes, address, start, end, allocOrder AS startOrder,
       freeOrder AS endOrder, 0 AS callTime, pool AS name, threadId, streamId, captureId, label, gradEnabled,
       nullif(paddingBytes, -1) AS paddingBytes
FROM FrameworkBlock WHERE _id_ >= :firstId AND _id_ < :endId AND (freeOrder = 0 OR freeOrder > :eventOrder) ORDER BY _id_

-- name: select_driver_blocks
-- The kind 4 is an array.
SELECT allocOrder, freeOrder, address, bytes, allocStack, freeStack, poolId,
       coalesce((SELECT value = 'cuMemCreate' FROM StringTable s WHERE s._id_ = api), 0) AS isMapped
FROM CUPTI_ACTIVITY_KIND_MEMORY
WHERE _id_ >= :firstId AND _id_ < :endId AND deviceId = :deviceId AND memoryKind IN (3, 4) ORDER BY _id_
