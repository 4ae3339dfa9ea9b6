-- A file that is being written holds one process, whose key is 1.

-- name: insert_refusal
INSERT INTO Failure (processKey, gpuKey, time, memoryKind, bytes, deviceFreeBytes, api, error, stack, threadId,
                     eventOrder, purpose, name, perThreadBytes, work)
VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: mark_attempts
UPDATE Failure SET attemptOf = ?1
WHERE _id_ IN (SELECT _id_ FROM Failure WHERE threadId = ?2 ORDER BY _id_ DESC LIMIT ?3) AND attemptOf = 0

-- name: select_later_refusals
SELECT _id_, eventOrder, time, count, gpuKey, memoryKind, purpose, api, error, attemptOf <> 0, stack, name, manySites
FROM Failure ORDER BY _id_ LIMIT -1 OFFSET ?

-- name: select_refusal_order
SELECT eventOrder FROM Failure ORDER BY _id_ LIMIT 1 OFFSET ?

-- name: delete_refusals
DELETE FROM Failure WHERE _id_ BETWEEN ? AND ?

-- name: update_refusal_count
UPDATE Failure SET count = ?2, manySites = ?3 WHERE _id_ = ?1

-- name: delete_stray_layouts
DELETE FROM CacheAtFailure WHERE processKey = 1 AND eventOrder >= ? AND eventOrder NOT IN (SELECT eventOrder FROM Failure)

-- name: delete_stray_pins
DELETE FROM PinAtFailure WHERE processKey = 1 AND eventOrder >= ? AND eventOrder NOT IN (SELECT eventOrder FROM Failure)

-- name: delete_stray_neighbours
-- Neighbours are stored before their refusal, so those after the last one that was folded may still await theirs.
DELETE FROM Neighbour
WHERE processKey = 1 AND gpuKey = ?1 AND time BETWEEN ?2 AND ?3 AND time NOT IN (SELECT time FROM Failure WHERE gpuKey = ?1)

-- name: delete_stray_parts
-- A refusal has the parts of the latest moment up to its own. Moments before ?2 belong to rows that are never folded.
DELETE FROM FootprintPart WHERE processKey = 1 AND gpuKey = ?1 AND moment >= ?2 AND moment NOT IN (
  SELECT coalesce((SELECT max(moment) FROM FootprintPart WHERE processKey = 1 AND gpuKey = ?1 AND moment <= f.eventOrder), 0)
  FROM Failure f WHERE f.gpuKey = ?1 AND f.eventOrder >= ?2)
