-- The numbers under memoryKind are those of MemoryKind: 3 is device memory, 4 an array, and 6 and 7 are static variables.

-- name: select_processes
SELECT _id_, recordingId, pid, host, rank, program, command, start, recordingStart, end, ended, exitStatus,
       signal, ringPosition, lostEvents, mismatches, detailUntil, work, coalesce(madeBy, '') AS madeBy, firstFormat,
       coarseUntil, worldSize, localWorldSize, shutdown
FROM Process ORDER BY start, _id_

-- name: select_notices
SELECT message, isGap FROM Notice WHERE processKey = :processKey ORDER BY time, rowid

-- name: select_devices
SELECT d.deviceId, d.gpuKey, d.footprintSource, d.nvmlPid, g.uuid, g.name, g.capacityBytes,
       nullif(d.kernelLaunches, -1) AS kernelLaunches, nullif(d.graphLaunches, -1) AS graphLaunches,
       d.shedKernelLaunches + d.shedGraphLaunches AS shedLaunches,
       (SELECT count(*) FROM MemoryPool p WHERE p.processKey = :processKey AND p.gpuKey = g._id_ AND p.memoryKind =
       3) AS pools,
       (SELECT max(peakReservedBytes) FROM MemoryPool p
        WHERE p.processKey = :processKey AND p.gpuKey = g._id_ AND p.memoryKind = 3) AS largestPoolReserve
FROM ProcessGpu d JOIN Gpu g ON g._id_ = d.gpuKey WHERE d.processKey = :processKey ORDER BY d.deviceId

-- name: select_failures
SELECT x.time, coalesce(d.deviceId, -1) AS deviceId, x.memoryKind, x.bytes, x.deviceFreeBytes,
       coalesce((SELECT value FROM StringTable WHERE _id_ = x.api), 'unknown') AS api,
       coalesce((SELECT value FROM StringTable WHERE _id_ = x.error), 'unknown') AS error, x.stack, x.purpose,
       coalesce((SELECT value FROM StringTable WHERE _id_ = x.name), '') AS name, x.perThreadBytes, x.eventOrder,
       (SELECT max(moment) FROM FootprintPart p
        WHERE p.processKey = x.processKey AND p.gpuKey = x.gpuKey AND moment BETWEEN 1 AND
        x.eventOrder) AS partsMoment, x.threadId,
       x.count, x.manySites, x.attemptOf, x.work
FROM Failure x LEFT JOIN ProcessGpu d ON d.processKey = x.processKey AND d.gpuKey = x.gpuKey
WHERE x.processKey = :processKey ORDER BY x.eventOrder

-- name: select_granted_since
SELECT CAST(total(bytes) AS INTEGER) AS bytes FROM CUPTI_ACTIVITY_KIND_MEMORY
WHERE processKey = :processKey AND allocOrder > :eventOrder
  AND CASE WHEN :memoryKind IN (3, 4) THEN memoryKind IN (3, 4) AND deviceId = :deviceId ELSE memoryKind = :memoryKind
  END

-- name: select_pool_bytes_since
SELECT CAST(total(bytes) AS INTEGER) AS bytes FROM FrameworkBlock WHERE processKey = :processKey AND allocOrder >
       :eventOrder AND deviceId = :deviceId

-- name: count_thread_work_since
SELECT count(*) AS count FROM (
  SELECT 1 FROM Launch WHERE processKey = :processKey AND eventOrder > :eventOrder AND threadId = :threadId
  UNION ALL SELECT 1 FROM FrameworkBlock WHERE processKey = :processKey AND allocOrder > :eventOrder AND threadId =
  :threadId
  UNION ALL SELECT 1 FROM CUPTI_ACTIVITY_KIND_MEMORY
            WHERE processKey = :processKey AND allocOrder > :eventOrder AND threadId = :threadId AND memoryKind NOT IN
            (6, 7)
  LIMIT :limit)

-- name: select_granted_at_stack_since
SELECT 1 FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE processKey = :processKey AND allocOrder > :eventOrder AND threadId =
       :threadId AND allocStack = :stack
LIMIT 1

-- name: select_pool_block_at_stack_since
SELECT 1 FROM FrameworkBlock WHERE processKey = :processKey AND allocOrder > :eventOrder AND threadId = :threadId AND
       stack = :stack LIMIT 1

-- name: select_text
SELECT value FROM StringTable WHERE _id_ = :id

-- name: select_pool_names
SELECT value FROM FrameworkPool JOIN StringTable ON _id_ = name WHERE processKey = :processKey AND deviceId =
       :deviceId ORDER BY value

-- name: select_layout
SELECT inUseBytes, idleBytes, largestIdleBytes, isExpandable, driverRefusals FROM CacheAtFailure
WHERE processKey = :processKey AND eventOrder = :eventOrder

-- name: select_fragmenting_sites
SELECT stack, bytes, count, idleBytes FROM PinAtFailure WHERE processKey = :processKey AND eventOrder = :eventOrder

-- name: select_launched_since
SELECT 1 FROM Launch WHERE processKey = :processKey AND eventOrder > :eventOrder AND name IN (SELECT _id_ FROM
       StringTable WHERE value = :name)
LIMIT 1

-- name: select_parts
SELECT kind, coalesce((SELECT value FROM StringTable WHERE _id_ = p.name),
                      (SELECT path FROM Module WHERE _id_ = p.module), '') AS name, detail, stack, bytes, estimated
FROM FootprintPart p
WHERE processKey = :processKey AND gpuKey = :gpuKey AND moment = :moment AND bytes <> 0 ORDER BY place

-- name: select_neighbours
SELECT nvmlPid, bytes FROM Neighbour WHERE processKey = :processKey AND gpuKey = :gpuKey AND time = :time ORDER BY
       bytes DESC

-- name: select_timeline
SELECT start, lowBytes, highBytes, lastBytes FROM Timeline WHERE account = :account ORDER BY start

-- name: select_site_timeline
SELECT start, lowBytes, highBytes, lastBytes FROM SiteTimeline WHERE account = :account AND stack = :stack ORDER BY
       start

-- name: select_work_buckets
SELECT stack, work, lowBytes, highBytes, lastBytes, time FROM SiteProgress WHERE account = :account ORDER BY stack, work

-- name: select_stacks_of_sites
SELECT stack FROM (SELECT stack FROM Site UNION SELECT stack FROM Failure UNION SELECT stack FROM FootprintPart)
WHERE stack <> 0 ORDER BY stack

-- name: select_segment_requests
SELECT m.allocOrder, c.requestBytes, c.stack, c.streamId, c.captureId
FROM CacheSegment c CROSS JOIN CUPTI_ACTIVITY_KIND_MEMORY m ON m._id_ = c.block WHERE m.processKey = :processKey

-- name: select_shared_blocks
SELECT token, 0 AS isImport, deviceId, allocStack, address, bytes, start, end
FROM SharedBlock CROSS JOIN CUPTI_ACTIVITY_KIND_MEMORY ON _id_ = block WHERE processKey = :processKey
UNION ALL
SELECT token, 1, deviceId, allocStack, address, bytes, start, end
FROM SharedBlock CROSS JOIN ImportedMemory ON _id_ = block WHERE processKey = :processKey

-- name: select_node
SELECT n.parent, n.module, n.offset, coalesce(m.path, '') AS path, m.resolved
FROM StackNode n LEFT JOIN Module m ON m._id_ = n.module WHERE n._id_ = :id

-- name: select_symbols
SELECT coalesce(function, '') AS function, coalesce(file, '') AS file, coalesce(line, 0) AS line, isCuda
FROM Symbol WHERE module = :module AND offset = :offset ORDER BY inlineDepth

-- name: select_allocated_blocks
SELECT g.uuid, m.processKey, m.bytes, m.start, m.end, m.allocOrder, m.freeOrder
FROM CUPTI_ACTIVITY_KIND_MEMORY m CROSS JOIN Gpu g ON g._id_ = m.gpuKey WHERE m.memoryKind IN (3, 4)

-- name: select_model_tensors
SELECT eventOrder, address, bytes, module, coalesce((SELECT value FROM StringTable WHERE _id_ = t.name), '') AS name, kind
FROM ModelTensor t WHERE processKey = :processKey ORDER BY eventOrder

-- name: select_allocator_settings
SELECT s.value AS settings
FROM AllocatorSettings a CROSS JOIN StringTable p ON p._id_ = a.pool CROSS JOIN StringTable s ON s._id_ = a.settings
WHERE a.processKey = :processKey AND p.value = :pool

-- name: select_pool_reserve
SELECT peakReservedBytes FROM MemoryPool WHERE processKey = :processKey AND poolId = :poolId
