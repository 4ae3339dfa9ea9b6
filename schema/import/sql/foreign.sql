-- Another tool's tables are first brought into one shape. Times are nanoseconds since the Unix epoch.

-- name: select_has_table
SELECT 1 FROM main.sqlite_schema WHERE type = 'table' AND name = :name COLLATE NOCASE

-- name: create_steps
-- Of steps at one time, those with the lower place come first. A free names its block by `identity`, or, where that
-- is NULL, by its address.
CREATE TEMP TABLE step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream);
CREATE TEMP TABLE gpu (pid, device, uuid, name, capacity);
CREATE TEMP TABLE program (pid, name);
CREATE TEMP TABLE origin (time);

-- name: read_nvprof_memory
CREATE TEMP TABLE block AS
SELECT m.rowid AS id, m.*, s.value AS text FROM CUPTI_ACTIVITY_KIND_MEMORY m LEFT JOIN StringTable s ON s._id_ = m.name
WHERE memoryKind BETWEEN 2 AND 7;
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT processId, start, 1, 'allocation', deviceId, memoryKind, address, bytes, id, text, allocPC, contextId, 0 FROM
       block;
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT processId, max(start, end), iif(end > start, 0, 2), 'free', deviceId, memoryKind, address, bytes, id, NULL, 0,
       0, 0
FROM block WHERE end <> 0;

-- name: read_nvprof_devices
INSERT INTO gpu (pid, device, uuid, name, capacity)
SELECT NULL, id, lower(hex(uuid)), (SELECT value FROM StringTable WHERE _id_ = d.name), globalMemorySize
FROM CUPTI_ACTIVITY_KIND_DEVICE d;

-- name: read_nvprof_kernels
-- A kernel's row does not name its process, but nvprof writes one file for each process. A kernel that nvprof could not time
-- has the start 0, and is counted at the beginning.
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT (SELECT min(processId) FROM block), iif(start > 0, start, (SELECT min(start) FROM block)), 1, 'launch', deviceId,
       0, 0, 0, NULL, s.value, 0, contextId, streamId
FROM CUPTI_ACTIVITY_KIND_KERNEL k LEFT JOIN StringTable s ON s._id_ = k.name;

-- name: read_nvprof_concurrent_kernels
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT (SELECT min(processId) FROM block), iif(start > 0, start, (SELECT min(start) FROM block)), 1, 'launch', deviceId,
       0, 0, 0, NULL, s.value, 0, contextId, streamId
FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL k LEFT JOIN StringTable s ON s._id_ = k.name;

-- name: read_nsys_origin
INSERT INTO origin (time)
SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME LIMIT 1;

-- name: read_nsys_memory
-- The pid is in bits 24 to 47. Graph memory comes in chunks at address 0, which only their size tells apart.
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT globalPid >> 24 & 0xFFFFFF, start + (SELECT coalesce(max(time), 0) FROM origin), 1,
       iif(memoryOperationType = 0, 'allocation', 'free'), deviceId, memKind + 1, address, bytes,
       iif(address = 0, bytes * 256 + deviceId, NULL), name, pc, contextId, 0
FROM CUDA_GPU_MEMORY_USAGE_EVENTS WHERE memKind BETWEEN 1 AND 6 AND memoryOperationType IN (0, 1);

-- name: read_nsys_gpus
INSERT INTO gpu (pid, device, uuid, name, capacity)
SELECT NULL, id, replace(uuid, '-', ''), name, totalMemory FROM TARGET_INFO_GPU;

-- name: read_nsys_ordinals
INSERT INTO gpu (pid, device, uuid, name, capacity)
SELECT d.pid, d.cudaId, g.uuid, g.name, g.capacity FROM TARGET_INFO_CUDA_DEVICE d JOIN gpu g ON g.device = d.gpuId;

-- name: read_nsys_kernels
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT globalPid >> 24 & 0xFFFFFF, start + (SELECT coalesce(max(time), 0) FROM origin), 1, 'launch', deviceId, 0, 0,
       0, NULL,
       s.value, 0, contextId, streamId
FROM CUPTI_ACTIVITY_KIND_KERNEL k LEFT JOIN StringIds s ON s.id = k.shortName;

-- name: read_nsys_refusals
-- 2 is both cudaErrorMemoryAllocation and CUDA_ERROR_OUT_OF_MEMORY. cudaGetLastError only repeats an earlier error, and
-- a call of the driver's within one of the runtime's is the same refusal.
CREATE TEMP TABLE refusal AS
SELECT globalTid, start, end, s.value AS name,
       max(end) OVER (PARTITION BY globalTid ORDER BY start, end DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS outer_end
FROM CUPTI_ACTIVITY_KIND_RUNTIME r JOIN StringIds s ON s.id = r.nameId WHERE returnValue = 2 AND s.value NOT LIKE '%LastError%';
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT globalTid >> 24 & 0xFFFFFF, start + (SELECT coalesce(max(time), 0) FROM origin), 1, 'refusal', 0, 0, 0, 0, NULL,
       name, 0, 0, globalTid & 0xFFFFFF
FROM refusal WHERE outer_end IS NULL OR outer_end < end;

-- name: select_nsys_without_memory
SELECT 1 FROM META_DATA_CAPTURE WHERE name = 'COLLECT_GPU_MEMORY_USAGE' AND lower(value) IN ('false', '0')

-- name: read_nsys_ranges
-- 59 is a pushed range and 60 a started one.
CREATE TEMP TABLE span AS
SELECT n.rowid AS id, globalTid >> 24 & 0xFFFFFF AS pid, globalTid & 0xFFFFFF AS thread, start, end,
       coalesce(n.text, s.value, '(unnamed)') AS name, (SELECT coalesce(max(time), 0) FROM origin) AS origin
FROM NVTX_EVENTS n LEFT JOIN StringIds s ON s.id = n.textId
WHERE eventType IN (59, 60) AND globalTid >> 24 & 0xFFFFFF IN (SELECT pid FROM step);
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT pid, origin + start, 1, 'begin', 0, 0, 0, 0, id, name, 0, 0, thread FROM span;
INSERT INTO step (pid, time, place, what, device, kind, address, bytes, identity, name, pc, context, stream)
SELECT pid, origin + end, 2, 'end', 0, 0, 0, 0, id, NULL, 0, 0, 0 FROM span WHERE end >= start;

-- name: read_nsys_programs
INSERT INTO program (pid, name)
SELECT pid, name FROM PROCESSES;

-- name: select_foreign_processes
SELECT pid, min(min(time), coalesce((SELECT time FROM origin), min(time))) AS start, max(time) AS end,
       count(*) AS steps,
       coalesce((SELECT name FROM program p WHERE p.pid = step.pid), '') AS program
FROM step GROUP BY pid HAVING sum(what = 'allocation' OR what = 'refusal') > 0

-- name: select_any_foreign_block
SELECT 1 FROM step WHERE what = 'allocation' LIMIT 1

-- name: select_foreign_gpu
SELECT uuid, name, capacity FROM gpu WHERE device = :device AND coalesce(pid, :pid) = :pid ORDER BY pid IS NULL LIMIT 1

-- name: select_foreign_steps
SELECT time, what, device, kind, address, bytes, identity, name, pc, context, stream FROM step WHERE pid IS :pid
ORDER BY time, place, rowid

-- name: forget_what_was_not_told
DELETE FROM Timeline WHERE account IN (SELECT _id_ FROM Account WHERE layer = 'footprint');
DELETE FROM Site WHERE account IN (SELECT _id_ FROM Account WHERE layer = 'footprint');
DELETE FROM Account WHERE layer = 'footprint';
DELETE FROM FootprintPart;
UPDATE Failure SET bytes = NULL WHERE bytes = -1;
UPDATE Module SET resolved = 1;
UPDATE ProcessGpu SET graphLaunches = -1;
UPDATE ProcessGpu SET kernelLaunches = -1 WHERE NOT EXISTS (SELECT 1 FROM Launch);
