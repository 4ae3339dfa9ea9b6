-- A file that is being written holds one process, whose key is 1.

-- name: select_progress
SELECT pid, ringPosition, end, maxSize, detailUntil, (SELECT coalesce(max(eventOrder), 0) FROM Failure) AS lastRefusal
FROM Process WHERE _id_ = 1

-- name: select_position
SELECT ringPosition FROM Process WHERE _id_ = 1

-- name: select_node_pcs
SELECT _id_, pc FROM StackNode

-- name: select_gpu_keys
SELECT deviceId, gpuKey FROM ProcessGpu

-- name: append_text
INSERT INTO StringTable (_id_, value)
VALUES (:id, :value) ON CONFLICT (_id_) DO UPDATE SET value = value || excluded.value

-- name: insert_module
INSERT OR REPLACE INTO Module (_id_, processKey, path, buildId, loadAddress, resolved)
VALUES (:id, 1, coalesce((SELECT value FROM StringTable WHERE _id_ = :path), ''),
        coalesce((SELECT value FROM StringTable WHERE _id_ = :buildId), ''), :loadAddress,
        (SELECT value FROM StringTable WHERE _id_ = :path) IS :pythonModule
          OR (SELECT value FROM StringTable WHERE _id_ = :path) IS :labelModule)

-- name: insert_source_line
INSERT OR REPLACE INTO Symbol (module, offset, inlineDepth, function, file, line, isCuda)
VALUES (:module, :offset, 0, (SELECT value FROM StringTable WHERE _id_ = :function),
        (SELECT value FROM StringTable WHERE _id_ = :file), nullif(:line, 0), 0)

-- name: insert_stack_node
INSERT OR REPLACE INTO StackNode (_id_, parent, module, offset, pc)
VALUES (:id, :parent, :module, :offset, :pc)

-- name: insert_gpu
INSERT OR IGNORE INTO Gpu (uuid, name, capacityBytes)
VALUES ((SELECT value FROM StringTable WHERE _id_ = :uuid),
        coalesce((SELECT value FROM StringTable WHERE _id_ = :name), 'unknown'), :capacityBytes)

-- name: insert_process_gpu
INSERT OR IGNORE INTO ProcessGpu (processKey, deviceId, gpuKey)
SELECT 1, :deviceId, _id_ FROM Gpu WHERE uuid = (SELECT value FROM StringTable WHERE _id_ = :uuid)

-- name: upsert_pool
INSERT INTO MemoryPool (processKey, poolId, gpuKey, memoryKind, firstUse, peakReservedBytes)
VALUES (1, :poolId, :gpuKey, :memoryKind, :firstUse, :peakReservedBytes) ON CONFLICT (processKey, poolId)
DO UPDATE SET peakReservedBytes = max(peakReservedBytes, excluded.peakReservedBytes)

-- name: insert_notice_by_id
INSERT INTO Notice (processKey, time, isGap, message)
SELECT 1, :time, :isGap, value FROM StringTable WHERE _id_ = :message

-- name: insert_notice
INSERT INTO Notice (processKey, time, isGap, message)
SELECT _id_, end, :isGap, :message FROM Process

-- name: insert_neighbour
INSERT OR REPLACE INTO Neighbour (processKey, gpuKey, time, nvmlPid, bytes)
VALUES (1, :gpuKey, :time, :nvmlPid, :bytes)

-- name: update_probe_source
UPDATE ProcessGpu SET footprintSource = :footprintSource, nvmlPid = coalesce(nullif(:nvmlPid, 0), nvmlPid)
WHERE deviceId = :deviceId

-- name: insert_launch
INSERT INTO Launch (_id_, processKey, gpuKey, time, name, graphId, gridX, gridY, gridZ, blockX, blockY, blockZ,
  dynamicSharedMemory, contextId, streamId, threadId, correlationId, eventOrder)
VALUES (NULL, 1, :gpuKey, :time, :name, :graphId, :gridX, :gridY, :gridZ, :blockX, :blockY, :blockZ,
        :dynamicSharedMemory, :contextId, :streamId, :threadId, :correlationId, :eventOrder)

-- name: insert_kernel_time
INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (_id_, start, end, deviceId, contextId, streamId, gridX, gridY,
  gridZ, blockX, blockY, blockZ, correlationId, name, processKey, gpuKey)
VALUES (NULL, :start, :end, :deviceId, :contextId, :streamId, :gridX, :gridY, :gridZ, :blockX, :blockY, :blockZ,
        :correlationId, :name, 1, :gpuKey)

-- name: add_launch_counts
UPDATE ProcessGpu SET kernelLaunches = kernelLaunches + :kernels + :shedKernels - shedKernelLaunches,
                      graphLaunches = graphLaunches + :graphs + :shedGraphs - shedGraphLaunches,
                      shedKernelLaunches = :shedKernels, shedGraphLaunches = :shedGraphs
WHERE deviceId = :deviceId

-- name: select_database_size
SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size

-- name: update_progress
UPDATE Process SET ringPosition = :ringPosition, end = :end, lostEvents = max(lostEvents, :lostEvents),
                   detailUntil = :detailUntil

-- name: update_ending
UPDATE Process SET ended = :ended, exitStatus = :exitStatus, signal = :signal, end = max(end, :end)

-- name: forget_ledger
DELETE FROM LedgerHold;
DELETE FROM LedgerPendingFree;
DELETE FROM LedgerFootprint;
DELETE FROM LedgerClaim;
DELETE FROM LedgerReserve;
DELETE FROM LedgerSegment;
DELETE FROM LedgerUnmappedSegment;
DELETE FROM LedgerRegion;
