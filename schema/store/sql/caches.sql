-- name: replace_cut_block
INSERT OR REPLACE INTO FrameworkBlock VALUES (?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: delete_cut_block
DELETE FROM FrameworkBlock WHERE _id_ = ?

-- name: select_live_cut_blocks
SELECT allocOrder, deviceId, allocator, pool, address, bytes, start, stack, threadId FROM FrameworkBlock WHERE end = 0

-- name: insert_segment
INSERT INTO LedgerSegment VALUES (?, ?, ?, ?, ?, ?)

-- name: delete_segment
DELETE FROM LedgerSegment WHERE address = ?

-- name: select_segments
SELECT address, bytes, deviceId, pool, isMapping, heapLevel FROM LedgerSegment WHERE bytes <> 0

-- name: insert_unmapped_segment
INSERT INTO LedgerUnmappedSegment VALUES (?, ?, ?, ?, ?, ?, ?)

-- name: delete_unmapped_segment
DELETE FROM LedgerUnmappedSegment WHERE address = ?

-- name: select_unmapped_segments
SELECT address, bytes, deviceId, pool, isMapping, heapLevel, state FROM LedgerUnmappedSegment

-- name: insert_region
INSERT INTO LedgerRegion VALUES (?, ?, ?)

-- name: delete_regions
DELETE FROM LedgerRegion WHERE address = ?

-- name: select_regions
SELECT address, heapLevel FROM LedgerRegion ORDER BY address, depth

-- name: insert_block_pool
INSERT OR IGNORE INTO FrameworkPool VALUES (1, ?, ?)

-- name: insert_layout
INSERT OR REPLACE INTO CacheAtFailure VALUES (1, ?, ?, ?, ?, ?, ?)

-- name: insert_pin
INSERT OR REPLACE INTO PinAtFailure VALUES (1, ?, ?, ?, ?, ?)
