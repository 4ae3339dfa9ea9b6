-- name: select_unresolved_modules
SELECT m._id_, m.path, m.buildId, p.recordingStart
FROM Module m JOIN Process p ON p._id_ = m.processKey WHERE NOT m.resolved

-- name: select_unresolved_offsets
SELECT DISTINCT n.module, n.offset FROM StackNode n CROSS JOIN Module m ON m._id_ = n.module WHERE NOT m.resolved

-- name: insert_symbol
INSERT OR REPLACE INTO Symbol (module, offset, inlineDepth, function, file, line, isCuda)
VALUES (:module, :offset, :inlineDepth, nullif(:function, ''), nullif(:file, ''), nullif(:line, 0), :isCuda)

-- name: mark_module_resolved
UPDATE Module SET resolved = 1 WHERE _id_ = :id

-- name: move_pcs_out_of_cuda
-- A node lies in CUDA when the outermost function at its address does. Such nodes take their caller's PC.
CREATE TEMP TABLE cuda_node AS
SELECT _id_ AS node, parent FROM StackNode n
WHERE (SELECT isCuda FROM Symbol s WHERE s.module = n.module AND s.offset = n.offset
       ORDER BY inlineDepth DESC LIMIT 1);
CREATE UNIQUE INDEX temp.cuda_node_by_id ON cuda_node (node);

CREATE TEMP TABLE caller (node INTEGER PRIMARY KEY, pc INTEGER);
WITH RECURSIVE climb (node, reached) AS (
  SELECT node, parent FROM cuda_node
  UNION
  SELECT climb.node, c.parent FROM climb JOIN cuda_node c ON c.node = climb.reached
)
INSERT OR IGNORE INTO caller (node, pc)
SELECT climb.node, n.pc FROM climb JOIN StackNode n ON n._id_ = climb.reached
WHERE climb.reached NOT IN (SELECT node FROM cuda_node);

UPDATE CUPTI_ACTIVITY_KIND_MEMORY
SET allocPC = coalesce((SELECT pc FROM caller WHERE node = allocStack), allocPC),
    freePC = coalesce((SELECT pc FROM caller WHERE node = freeStack), freePC)
WHERE EXISTS (SELECT 1 FROM caller)
  AND (allocStack IN (SELECT node FROM caller) OR freeStack IN (SELECT node FROM caller));

UPDATE ImportedMemory
SET allocPC = coalesce((SELECT pc FROM caller WHERE node = allocStack), allocPC),
    freePC = coalesce((SELECT pc FROM caller WHERE node = freeStack), freePC);

DROP TABLE temp.cuda_node;
DROP TABLE temp.caller;

-- name: replace_stack_site
INSERT OR REPLACE INTO StackSite (stack, site, location)
VALUES (:stack, :site, :location)
