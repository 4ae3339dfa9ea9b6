-- name: replace_block
INSERT OR REPLACE INTO CUPTI_ACTIVITY_KIND_MEMORY (_id_, memoryKind, address, bytes, start, end, allocPC, freePC,
  processId, deviceId, contextId, name, processKey, gpuKey, allocStack, freeStack, streamId, threadId, api, poolId,
  allocOrder, freeOrder, callTime)
VALUES (:id, :memoryKind, :address, :bytes, :start, :end, :allocPC, :freePC, :processId, :deviceId, :contextId, :name,
        1, :gpuKey, :allocStack, :freeStack, :streamId, :threadId, :api, :poolId, :allocOrder, :freeOrder, :callTime)

-- name: replace_import
INSERT OR REPLACE INTO ImportedMemory (_id_, memoryKind, address, bytes, start, end, allocPC, freePC, processId,
  deviceId, contextId, name, processKey, gpuKey, allocStack, freeStack, streamId, threadId, api, poolId, allocOrder,
  freeOrder, callTime)
VALUES (:id, :memoryKind, :address, :bytes, :start, :end, :allocPC, :freePC, :processId, :deviceId, :contextId, :name,
        1, :gpuKey, :allocStack, :freeStack, :streamId, :threadId, :api, :poolId, :allocOrder, :freeOrder, :callTime)

-- name: replace_object
INSERT OR REPLACE INTO DriverObject (_id_, memoryKind, address, bytes, start, end, allocPC, freePC, processId,
  deviceId, contextId, name, processKey, gpuKey, allocStack, freeStack, streamId, threadId, api, poolId, allocOrder,
  freeOrder, callTime)
VALUES (:id, :memoryKind, :address, :bytes, :start, :end, :allocPC, :freePC, :processId, :deviceId, :contextId, :name,
        1, :gpuKey, :allocStack, :freeStack, :streamId, :threadId, :api, :poolId, :allocOrder, :freeOrder, :callTime)

-- name: delete_object
DELETE FROM DriverObject WHERE _id_ = :id

-- name: delete_block
DELETE FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE _id_ = :id

-- name: delete_import
DELETE FROM ImportedMemory WHERE _id_ = :id

-- name: insert_cache_segment
INSERT OR IGNORE INTO CacheSegment (block, requestBytes, stack, streamId, captureId)
VALUES (:block, :requestBytes, :stack, :streamId, :captureId)

-- name: delete_cache_segment
DELETE FROM CacheSegment WHERE block = :block

-- name: insert_shared_block
INSERT OR IGNORE INTO SharedBlock (block, token)
VALUES (:block, :token)

-- name: delete_shared_block
DELETE FROM SharedBlock WHERE block = :block

-- name: insert_hold
INSERT INTO LedgerHold (block, space, value, length, referenceCount, eventOrder, blockFlags)
VALUES (:block, :space, :value, :length, :referenceCount, :eventOrder, :blockFlags)

-- name: delete_holds
DELETE FROM LedgerHold WHERE block = :block

-- name: insert_pending_free
INSERT INTO LedgerPendingFree (threadId, stack, space, value, holdOrder, began)
VALUES (:threadId, :stack, :space, :value, :holdOrder, :began)

-- name: delete_pending_frees
DELETE FROM LedgerPendingFree

-- name: replace_account
INSERT OR REPLACE INTO Account (_id_, processKey, layer, deviceId, gpuKey, liveBytes, liveCount, totalBytes,
  totalCount, peakBytes, peakTime, peakNumber, lastChange, lastAllocation)
VALUES (:id, 1, :layer, :deviceId, :gpuKey, :liveBytes, :liveCount, :totalBytes, :totalCount, :peakBytes, :peakTime,
        :peakNumber, :lastChange, :lastAllocation)

-- name: replace_site
INSERT OR REPLACE INTO Site (account, stack, liveBytes, liveCount, totalBytes, totalCount, savedBytes, savedCount,
  peakNumber, churnBytes, churnCount, churnTime, firstWork, lastWork)
VALUES (:account, :stack, :liveBytes, :liveCount, :totalBytes, :totalCount, :savedBytes, :savedCount, :peakNumber,
        :churnBytes, :churnCount, :churnTime, :firstWork, :lastWork)

-- name: upsert_bucket
INSERT INTO Timeline (account, start, lowBytes, highBytes, lastBytes)
VALUES (:account, :start, :lowBytes, :highBytes, :lastBytes) ON CONFLICT (account, start)
DO UPDATE SET lowBytes = min(lowBytes, excluded.lowBytes), highBytes = max(highBytes, excluded.highBytes),
              lastBytes = excluded.lastBytes

-- name: upsert_site_bucket
INSERT INTO SiteTimeline (account, stack, start, lowBytes, highBytes, lastBytes)
VALUES (:account, :stack, :start, :lowBytes, :highBytes, :lastBytes) ON CONFLICT (account, stack, start)
DO UPDATE SET lowBytes = min(lowBytes, excluded.lowBytes), highBytes = max(highBytes, excluded.highBytes),
              lastBytes = excluded.lastBytes

-- name: upsert_work_bucket
INSERT INTO SiteProgress (account, stack, work, lowBytes, highBytes, lastBytes, time)
VALUES (:account, :stack, :work, :lowBytes, :highBytes, :lastBytes, :time) ON CONFLICT (account, stack, work)
DO UPDATE SET lowBytes = min(lowBytes, excluded.lowBytes), highBytes = max(highBytes, excluded.highBytes),
              lastBytes = excluded.lastBytes, time = excluded.time

-- name: update_ledger_counters
UPDATE Process SET blocksSeen = :blocksSeen, mismatches = :mismatches, work = :work, shutdown = :shutdown

-- name: select_has_feature
SELECT count(*) AS found FROM Feature WHERE feature = :feature

-- name: select_ledger_counters
SELECT recordingStart, blocksSeen, mismatches, work, shutdown FROM Process WHERE _id_ = 1

-- name: select_accounts
SELECT _id_, layer, deviceId, liveBytes, liveCount, totalBytes, totalCount, peakBytes, peakTime, peakNumber,
       lastChange, lastAllocation
FROM Account WHERE processKey = :processKey ORDER BY _id_

-- name: select_sites
SELECT stack, liveBytes, liveCount, totalBytes, totalCount, savedBytes, savedCount, peakNumber, churnBytes,
       churnCount, churnTime, firstWork, lastWork
FROM Site WHERE account = :account

-- name: select_holds
SELECT block, space, value, length, referenceCount, eventOrder, blockFlags FROM LedgerHold

-- name: select_block
SELECT memoryKind, address, bytes, start, deviceId, contextId, name, allocStack, streamId, threadId, api, poolId,
       allocOrder, callTime
FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE _id_ = :id
UNION ALL
SELECT memoryKind, address, bytes, start, deviceId, contextId, name, allocStack, streamId, threadId, api, poolId,
       allocOrder, callTime
FROM ImportedMemory WHERE _id_ = :id
UNION ALL
SELECT memoryKind, address, bytes, start, deviceId, contextId, name, allocStack, streamId, threadId, api, poolId,
       allocOrder, callTime
FROM DriverObject WHERE _id_ = :id

-- name: select_pending_frees
SELECT threadId, stack, space, value, holdOrder, began FROM LedgerPendingFree ORDER BY rowid
