-- Each gives the same columns, from an id on. A table holds its processes one after the other, in the order of their keys,
-- and the rows of each in the order in which they began.

-- name: walk_blocks
SELECT _id_, processKey, memoryKind, deviceId, allocStack, bytes, address, start, end, allocOrder, freeOrder, callTime,
       iif(name, name, api), threadId
FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE _id_ >= ? ORDER BY _id_

-- name: walk_imports
SELECT _id_, processKey, memoryKind, deviceId, allocStack, bytes, address, start, end, allocOrder, freeOrder, callTime,
       api, threadId
FROM ImportedMemory WHERE _id_ >= ? ORDER BY _id_

-- name: walk_objects
SELECT _id_, processKey, memoryKind, deviceId, allocStack, bytes, address, start, end, allocOrder, freeOrder, callTime,
       api, threadId
FROM DriverObject WHERE _id_ >= ? ORDER BY _id_

-- name: walk_cut_blocks
SELECT _id_, processKey, 3, deviceId, stack, bytes, address, start, end, allocOrder, freeOrder, 0, pool, threadId
FROM FrameworkBlock WHERE _id_ >= ? ORDER BY _id_

-- name: walk_ranges
SELECT _id_, processKey, 3, -1, 0, 0, 0, start, end, startOrder, endOrder, 0, name, threadId
FROM NamedRange WHERE _id_ >= ? ORDER BY _id_

-- name: walk_launches
SELECT _id_, processKey, iif(graphId, 64, 3),
       coalesce((SELECT deviceId FROM ProcessGpu d WHERE d.processKey = l.processKey AND d.gpuKey = l.gpuKey), -1),
       0, 0, graphId, time, 0, eventOrder, 0, 0, name, threadId
FROM Launch l WHERE _id_ >= ? ORDER BY _id_
