-- name: replace_block
INSERT OR REPLACE INTO CUPTI_ACTIVITY_KIND_MEMORY
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: replace_import
INSERT OR REPLACE INTO ImportedMemory VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: replace_object
INSERT OR REPLACE INTO DriverObject VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: delete_object
DELETE FROM DriverObject WHERE _id_ = ?

-- name: delete_block
DELETE FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE _id_ = ?

-- name: delete_import
DELETE FROM ImportedMemory WHERE _id_ = ?

-- name: insert_hold
INSERT INTO LedgerHold VALUES (?, ?, ?, ?, ?, ?, ?)

-- name: delete_holds
DELETE FROM LedgerHold WHERE block = ?

-- name: insert_pending_free
INSERT INTO LedgerPendingFree VALUES (?, ?, ?, ?, ?, ?)

-- name: delete_pending_frees
DELETE FROM LedgerPendingFree

-- name: replace_account
INSERT OR REPLACE INTO Account VALUES (?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: replace_site
INSERT OR REPLACE INTO Site VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: upsert_bucket
INSERT INTO Timeline VALUES (?, ?, ?, ?, ?) ON CONFLICT (account, start)
DO UPDATE SET lowBytes = min(lowBytes, excluded.lowBytes), highBytes = max(highBytes, excluded.highBytes),
              lastBytes = excluded.lastBytes

-- name: upsert_site_bucket
INSERT INTO SiteTimeline VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (account, stack, start)
DO UPDATE SET lowBytes = min(lowBytes, excluded.lowBytes), highBytes = max(highBytes, excluded.highBytes),
              lastBytes = excluded.lastBytes

-- name: upsert_stretch
INSERT INTO SiteProgress VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (account, stack, work)
DO UPDATE SET lowBytes = min(lowBytes, excluded.lowBytes), highBytes = max(highBytes, excluded.highBytes),
              lastBytes = excluded.lastBytes, time = excluded.time

-- name: update_ledger_counters
UPDATE Process SET blocksSeen = ?, mismatches = ?, work = ?

-- name: select_ledger_counters
SELECT recordingStart, blocksSeen, mismatches, work FROM Process WHERE _id_ = 1

-- name: select_accounts
SELECT _id_, layer, deviceId, liveBytes, liveCount, totalBytes, totalCount, peakBytes, peakTime, peakNumber,
       lastChange, lastAllocation
FROM Account WHERE processKey = ? ORDER BY _id_

-- name: select_sites
SELECT stack, liveBytes, liveCount, totalBytes, totalCount, savedBytes, savedCount, peakNumber, churnBytes,
       churnCount, churnTime, firstWork, lastWork
FROM Site WHERE account = ?

-- name: select_holds
SELECT block, space, value, length, referenceCount, eventOrder, blockFlags FROM LedgerHold

-- name: select_block
SELECT memoryKind, address, bytes, start, deviceId, contextId, name, allocStack, streamId, threadId, api, poolId,
       allocOrder, callTime
FROM (SELECT * FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE _id_ = ?1 UNION ALL SELECT * FROM ImportedMemory WHERE _id_ = ?1
      UNION ALL SELECT * FROM DriverObject WHERE _id_ = ?1)

-- name: select_pending_frees
SELECT threadId, stack, space, value, holdOrder, began FROM LedgerPendingFree ORDER BY rowid
