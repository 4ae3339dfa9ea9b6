-- A file that is being written holds one process, whose key is 1.

-- name: select_progress
SELECT pid, ringPosition, end, maxSize, detailUntil FROM Process WHERE _id_ = 1

-- name: select_position
SELECT ringPosition FROM Process WHERE _id_ = 1

-- name: select_node_pcs
SELECT _id_, pc FROM StackNode

-- name: select_gpu_keys
SELECT deviceId, gpuKey FROM ProcessGpu

-- name: append_text
INSERT INTO StringTable VALUES (?1, ?2) ON CONFLICT (_id_) DO UPDATE SET value = value || excluded.value

-- name: insert_module
INSERT OR REPLACE INTO Module (_id_, processKey, path, buildId, loadAddress, resolved)
VALUES (?1, 1, coalesce((SELECT value FROM StringTable WHERE _id_ = ?2), ''),
        coalesce((SELECT value FROM StringTable WHERE _id_ = ?3), ''), ?4,
        (SELECT value FROM StringTable WHERE _id_ = ?2) IS ?5)

-- name: insert_source_line
INSERT OR REPLACE INTO Symbol
VALUES (?, ?, 0, (SELECT value FROM StringTable WHERE _id_ = ?), (SELECT value FROM StringTable WHERE _id_ = ?),
        nullif(?, 0), 0)

-- name: insert_stack_node
INSERT OR REPLACE INTO StackNode VALUES (?, ?, ?, ?, ?)

-- name: insert_gpu
INSERT OR IGNORE INTO Gpu (uuid, name, capacityBytes)
VALUES ((SELECT value FROM StringTable WHERE _id_ = ?1),
        coalesce((SELECT value FROM StringTable WHERE _id_ = ?2), 'unknown'), ?3)

-- name: insert_process_gpu
INSERT OR IGNORE INTO ProcessGpu (processKey, deviceId, gpuKey)
SELECT 1, ?1, _id_ FROM Gpu WHERE uuid = (SELECT value FROM StringTable WHERE _id_ = ?2)

-- name: upsert_pool
INSERT INTO MemoryPool VALUES (1, ?, ?, ?, ?, ?) ON CONFLICT (processKey, poolId)
DO UPDATE SET peakReservedBytes = max(peakReservedBytes, excluded.peakReservedBytes)

-- name: insert_notice_by_id
INSERT INTO Notice SELECT 1, ?1, ?2, value FROM StringTable WHERE _id_ = ?3

-- name: insert_notice
INSERT INTO Notice SELECT _id_, end, ?1, ?2 FROM Process

-- name: insert_neighbour
INSERT OR REPLACE INTO Neighbour VALUES (1, ?, ?, ?, ?)

-- name: update_probe_source
UPDATE ProcessGpu SET footprintSource = ?2, nvmlPid = coalesce(nullif(?3, 0), nvmlPid) WHERE deviceId = ?1

-- name: insert_launch
INSERT INTO Launch VALUES (NULL, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: insert_kernel_time
INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?)

-- name: add_launch_counts
UPDATE ProcessGpu SET kernelLaunches = kernelLaunches + ?2 + ?4 - shedKernelLaunches,
                      graphLaunches = graphLaunches + ?3 + ?5 - shedGraphLaunches,
                      shedKernelLaunches = ?4, shedGraphLaunches = ?5
WHERE deviceId = ?1

-- name: select_database_size
SELECT page_count * page_size FROM pragma_page_count, pragma_page_size

-- name: update_progress
UPDATE Process SET ringPosition = ?, end = ?, lostEvents = max(lostEvents, ?), detailUntil = ?

-- name: update_ending
UPDATE Process SET ended = ?1, exitStatus = ?2, signal = ?3, end = max(end, ?4)

-- name: forget_ledger
DELETE FROM LedgerHold;
DELETE FROM LedgerPendingFree;
DELETE FROM LedgerFootprint;
DELETE FROM LedgerClaim;
DELETE FROM LedgerReserve;
DELETE FROM LedgerSegment;
DELETE FROM LedgerUnmappedSegment;
DELETE FROM LedgerRegion;
