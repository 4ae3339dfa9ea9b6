-- name: select_processes
SELECT _id_, recordingId, pid, host, rank, program, command, start, recordingStart, end, ended, exitStatus,
       signal, ringPosition, lostEvents, mismatches, detailUntil, work, coalesce(madeBy, ''), firstFormat,
       coarseUntil, worldSize, localWorldSize
FROM Process ORDER BY start, _id_

-- name: select_notices
SELECT message, isGap FROM Notice WHERE processKey = ? ORDER BY time, rowid

-- name: select_devices
SELECT d.deviceId, d.gpuKey, d.footprintSource, d.nvmlPid, g.uuid, g.name, g.capacityBytes,
       nullif(d.kernelLaunches, -1), nullif(d.graphLaunches, -1), d.shedKernelLaunches + d.shedGraphLaunches,
       (SELECT count(*) FROM MemoryPool p WHERE p.processKey = ?1 AND p.gpuKey = g._id_ AND p.memoryKind = 3),
       (SELECT max(peakReservedBytes) FROM MemoryPool p
        WHERE p.processKey = ?1 AND p.gpuKey = g._id_ AND p.memoryKind = 3)
FROM ProcessGpu d JOIN Gpu g ON g._id_ = d.gpuKey WHERE d.processKey = ?1 ORDER BY d.deviceId

-- name: select_failures
SELECT x.time, coalesce(d.deviceId, -1), x.memoryKind, x.bytes, x.deviceFreeBytes,
       coalesce((SELECT value FROM StringTable WHERE _id_ = x.api), 'unknown'),
       coalesce((SELECT value FROM StringTable WHERE _id_ = x.error), 'unknown'), x.stack, x.purpose,
       coalesce((SELECT value FROM StringTable WHERE _id_ = x.name), ''), x.perThreadBytes, x.eventOrder,
       (SELECT max(moment) FROM FootprintPart p
        WHERE p.processKey = x.processKey AND p.gpuKey = x.gpuKey AND moment BETWEEN 1 AND x.eventOrder), x.threadId,
       x.count, x.manySites, x.attemptOf, x.work
FROM Failure x LEFT JOIN ProcessGpu d ON d.processKey = x.processKey AND d.gpuKey = x.gpuKey
WHERE x.processKey = ? ORDER BY x.eventOrder

-- name: select_granted_since
SELECT CAST(total(bytes) AS INTEGER) FROM CUPTI_ACTIVITY_KIND_MEMORY
WHERE processKey = ?1 AND allocOrder > ?2
  AND CASE WHEN ?3 IN (3, 4) THEN memoryKind IN (3, 4) AND deviceId = ?4 ELSE memoryKind = ?3 END

-- name: select_cut_since
SELECT CAST(total(bytes) AS INTEGER) FROM FrameworkBlock WHERE processKey = ?1 AND allocOrder > ?2 AND deviceId = ?4

-- name: count_thread_work_since
SELECT count(*) FROM (
  SELECT 1 FROM Launch WHERE processKey = ?1 AND eventOrder > ?2 AND threadId = ?3
  UNION ALL SELECT 1 FROM FrameworkBlock WHERE processKey = ?1 AND allocOrder > ?2 AND threadId = ?3
  UNION ALL SELECT 1 FROM CUPTI_ACTIVITY_KIND_MEMORY
            WHERE processKey = ?1 AND allocOrder > ?2 AND threadId = ?3 AND memoryKind NOT IN (6, 7)
  LIMIT ?4)

-- name: select_granted_at_stack_since
SELECT 1 FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE processKey = ?1 AND allocOrder > ?2 AND threadId = ?3 AND allocStack = ?4
LIMIT 1

-- name: select_cut_at_stack_since
SELECT 1 FROM FrameworkBlock WHERE processKey = ?1 AND allocOrder > ?2 AND threadId = ?3 AND stack = ?4 LIMIT 1

-- name: select_text
SELECT value FROM StringTable WHERE _id_ = ?

-- name: select_pool_names
SELECT value FROM FrameworkPool JOIN StringTable ON _id_ = name WHERE processKey = ? AND deviceId = ? ORDER BY value

-- name: select_layout
SELECT inUseBytes, idleBytes, largestIdleBytes, isExpandable, driverRefusals FROM CacheAtFailure
WHERE processKey = ? AND eventOrder = ?

-- name: select_pins
SELECT stack, bytes, count, idleBytes FROM PinAtFailure WHERE processKey = ? AND eventOrder = ?

-- name: select_launched_since
SELECT 1 FROM Launch WHERE processKey = ? AND eventOrder > ? AND name IN (SELECT _id_ FROM StringTable WHERE value = ?)
LIMIT 1

-- name: select_parts
SELECT kind, coalesce((SELECT value FROM StringTable WHERE _id_ = p.name),
                      (SELECT path FROM Module WHERE _id_ = p.module), ''), detail, stack, bytes, estimated
FROM FootprintPart p
WHERE processKey = ? AND gpuKey = ? AND moment = ? AND bytes <> 0 ORDER BY place

-- name: select_neighbours
SELECT nvmlPid, bytes FROM Neighbour WHERE processKey = ? AND gpuKey = ? AND time = ? ORDER BY bytes DESC

-- name: select_timeline
SELECT start, lowBytes, highBytes, lastBytes FROM Timeline WHERE account = ? ORDER BY start

-- name: select_site_timeline
SELECT start, lowBytes, highBytes, lastBytes FROM SiteTimeline WHERE account = ? AND stack = ? ORDER BY start

-- name: select_stretches
SELECT work, lowBytes, highBytes, lastBytes, time FROM SiteProgress WHERE account = ? AND stack = ? ORDER BY work

-- name: select_node
SELECT n.parent, n.module, n.offset, coalesce(m.path, ''), m.resolved
FROM StackNode n LEFT JOIN Module m ON m._id_ = n.module WHERE n._id_ = ?

-- name: select_symbols
SELECT coalesce(function, ''), coalesce(file, ''), coalesce(line, 0), isCuda
FROM Symbol WHERE module = ? AND offset = ? ORDER BY inlineDepth

-- name: select_allocated_blocks
SELECT g.uuid, m.processKey, m.bytes, m.start, m.end, m.allocOrder, m.freeOrder
FROM CUPTI_ACTIVITY_KIND_MEMORY m CROSS JOIN Gpu g ON g._id_ = m.gpuKey WHERE m.memoryKind IN (3, 4)
