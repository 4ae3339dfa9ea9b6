-- name: delete_parts
DELETE FROM FootprintPart WHERE processKey = 1 AND gpuKey = :gpuKey AND moment = :moment

-- name: insert_part
INSERT INTO FootprintPart (processKey, gpuKey, moment, place, kind, name, module, contextId, detail, stack, bytes,
  estimated)
VALUES (1, :gpuKey, :moment, :place, :kind, :name, :module, :contextId, :detail, :stack, :bytes, :estimated)

-- name: select_own_parts
SELECT kind, name, module, contextId, detail, stack, bytes, estimated FROM FootprintPart
WHERE processKey = 1 AND gpuKey = :gpuKey AND moment = :moment ORDER BY place

-- name: replace_ledger_footprint
INSERT OR REPLACE INTO LedgerFootprint (deviceId, gpuKey, source, otherBytes, lastChange)
VALUES (:deviceId, :gpuKey, :source, :otherBytes, :lastChange)

-- name: select_ledger_footprints
SELECT deviceId, gpuKey, source, otherBytes, lastChange,
       (SELECT max(moment) FROM FootprintPart p WHERE p.processKey = 1 AND p.gpuKey = f.gpuKey) AS lastMoment
FROM LedgerFootprint f

-- name: delete_reserves
DELETE FROM LedgerReserve WHERE deviceId = :deviceId

-- name: insert_reserve
INSERT INTO LedgerReserve (deviceId, poolId, bytes)
VALUES (:deviceId, :poolId, :bytes)

-- name: select_reserves
SELECT poolId, bytes FROM LedgerReserve WHERE deviceId = :deviceId

-- name: delete_charges
DELETE FROM LedgerClaim WHERE deviceId = :deviceId

-- name: insert_charge
INSERT INTO LedgerClaim (deviceId, kind, mostBytes, leastMib, name, stack, contextId, detail)
VALUES (:deviceId, :kind, :mostBytes, :leastMib, :name, :stack, :contextId, :detail)

-- name: select_charges
SELECT kind, mostBytes, leastMib, name, stack, contextId, detail FROM LedgerClaim WHERE deviceId = :deviceId ORDER BY
       rowid

-- name: select_node_modules
SELECT _id_, module FROM StackNode
