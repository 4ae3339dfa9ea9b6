-- name: delete_parts
DELETE FROM FootprintPart WHERE processKey = 1 AND gpuKey = ? AND moment = ?

-- name: insert_part
INSERT INTO FootprintPart VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: select_own_parts
SELECT kind, name, module, contextId, detail, stack, bytes, estimated FROM FootprintPart
WHERE processKey = 1 AND gpuKey = ? AND moment = ? ORDER BY place

-- name: replace_ledger_footprint
INSERT OR REPLACE INTO LedgerFootprint VALUES (?, ?, ?, ?, ?)

-- name: select_ledger_footprints
SELECT deviceId, gpuKey, source, otherBytes, lastChange,
       (SELECT max(moment) FROM FootprintPart p WHERE p.processKey = 1 AND p.gpuKey = f.gpuKey)
FROM LedgerFootprint f

-- name: delete_reserves
DELETE FROM LedgerReserve WHERE deviceId = ?

-- name: insert_reserve
INSERT INTO LedgerReserve VALUES (?, ?, ?)

-- name: select_reserves
SELECT poolId, bytes FROM LedgerReserve WHERE deviceId = ?

-- name: delete_charges
DELETE FROM LedgerClaim WHERE deviceId = ?

-- name: insert_charge
INSERT INTO LedgerClaim VALUES (?, ?, ?, ?, ?, ?, ?, ?)

-- name: select_charges
SELECT kind, mostBytes, leastMib, name, stack, contextId, detail FROM LedgerClaim WHERE deviceId = ? ORDER BY rowid

-- name: select_node_modules
SELECT _id_, module FROM StackNode
