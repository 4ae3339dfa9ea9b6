-- name: create_views
-- The views are for people with a SQLite browser. memtally's own code reads only the tables.
CREATE VIEW frames AS
WITH RECURSIVE walk (stack, node, depth) AS (
  SELECT _id_, _id_, 0 FROM StackNode
  WHERE _id_ IN (SELECT stack FROM Site UNION SELECT stack FROM Failure UNION SELECT stack FROM FootprintPart)
  UNION ALL
  SELECT walk.stack, n.parent, walk.depth + 1 FROM walk JOIN StackNode n ON n._id_ = walk.node
  WHERE n.parent <> 0
)
SELECT walk.stack,
       row_number() OVER (PARTITION BY walk.stack ORDER BY walk.depth, s.inlineDepth) - 1 AS depth,
       s.function, s.file, s.line, m.path AS module, n.offset
FROM walk
JOIN StackNode n ON n._id_ = walk.node
LEFT JOIN Module m ON m._id_ = n.module
LEFT JOIN Symbol s ON s.module = n.module AND s.offset = n.offset
WHERE s.isCuda IS NOT 1;

-- This picks what leading_frame() picks for reports: the innermost frame of the user's own code, or else the innermost
-- Python frame, or else the innermost of all. Under Python, a native frame counts as the user's only with a source
-- file. The conditions in braces are filled in from schema/base/library_code.hpp.
CREATE VIEW leading_frames AS
WITH named AS (
  SELECT *, coalesce(function, '') AS function_name, coalesce(file, '') AS source_path, coalesce(module, '') AS module_path,
         module IS '[python]' AS is_python, max(module IS '[python]') OVER (PARTITION BY stack) AS has_python
  FROM frames
), functions AS (
  -- Stacks share most of their functions, so each is judged only once. SQL cannot parse a return type, so a template
  -- that returns anything but void may be judged by its file alone.
  SELECT DISTINCT function_name, source_path, module_path, is_python,
         CASE WHEN function_name GLOB 'void *' THEN substr(function_name, 6)
              WHEN function_name GLOB '*> [a-zA-Z_]*' THEN '' ELSE function_name END AS qualified_name
  FROM named
  LIMIT -1  -- This keeps SQLite from moving the conditions below in front of the DISTINCT.
), users_functions AS (
  SELECT DISTINCT function_name, source_path, module_path, 1 AS is_users FROM functions
  WHERE CASE WHEN is_python THEN NOT {is_library_script}
             ELSE module_path <> '' AND qualified_name <> '_start' AND NOT {is_library_module}
                  AND NOT {is_library_header} AND NOT {is_library_function} END
)
SELECT stack, depth, function, file, line, module, location FROM (
  SELECT *, row_number() OVER (
    PARTITION BY stack
    ORDER BY CASE WHEN is_users AND (source_path <> '' OR NOT has_python) THEN 0 WHEN is_python THEN 1 ELSE 2 END,
             depth) AS place
  FROM named LEFT JOIN users_functions USING (function_name, source_path, module_path))
LEFT JOIN StackSite USING (stack)
WHERE place = 1;

CREATE VIEW usage AS
SELECT p.pid, p.program, a.layer, nullif(a.deviceId, -1) AS device, g.name AS gpu,
       a.peakBytes AS peak_bytes, (a.peakTime - p.start) / 1e9 AS peak_seconds,
       CASE WHEN a.layer NOT IN ('footprint', 'idle') THEN a.totalBytes END AS total_bytes,
       CASE WHEN a.layer NOT IN ('footprint', 'idle') THEN a.totalCount END AS count, a.liveBytes AS live_at_end_bytes
FROM Account a JOIN Process p ON p._id_ = a.processKey LEFT JOIN Gpu g ON g._id_ = a.gpuKey
WHERE a.layer NOT IN ('graphs', 'modules', 'streams', 'events', 'earlier_frees');

-- A row sums the stacks of one site. Its frame and its stack are those of the first of them.
CREATE VIEW sites AS
SELECT p.pid, a.layer, nullif(a.deviceId, -1) AS device, f.function, f.file, f.line, f.module,
       sum(CASE s.peakNumber WHEN a.peakNumber THEN s.savedBytes ELSE s.liveBytes END) AS bytes_at_peak,
       sum(CASE s.peakNumber WHEN a.peakNumber THEN s.savedCount ELSE s.liveCount END) AS count_at_peak,
       sum(s.totalBytes) AS total_bytes, sum(s.totalCount) AS count, sum(s.liveBytes) AS live_at_end_bytes,
       min(s.stack) AS stack, f.location
FROM Site s
JOIN Account a ON a._id_ = s.account
JOIN Process p ON p._id_ = a.processKey
LEFT JOIN leading_frames f ON f.stack = s.stack
LEFT JOIN StackSite g ON g.stack = s.stack
WHERE a.layer NOT IN ('footprint', 'idle', 'graphs', 'modules', 'streams', 'events', 'earlier_frees')
GROUP BY s.account, coalesce(g.site, s.stack);

CREATE VIEW footprint_at_peak AS
SELECT p.pid, d.deviceId AS device, x.kind, coalesce(name.value, m.path) AS name, x.bytes,
       x.estimated OR (x.kind <> 'allocated' AND d.footprintSource IS NOT 'process') AS estimated,
       f.function, f.file, f.line, x.stack, f.location
FROM FootprintPart x
JOIN Process p ON p._id_ = x.processKey
JOIN ProcessGpu d ON d.processKey = x.processKey AND d.gpuKey = x.gpuKey
LEFT JOIN StringTable name ON name._id_ = x.name
LEFT JOIN Module m ON m._id_ = x.module
LEFT JOIN leading_frames f ON f.stack = x.stack
WHERE x.moment = -1;

CREATE VIEW timeline_by_layer AS
SELECT p.pid, a.layer, nullif(a.deviceId, -1) AS device, (t.start - p.start) / 1e9 AS seconds,
       t.lowBytes AS low_bytes, t.highBytes AS high_bytes, t.lastBytes AS last_bytes
FROM Timeline t JOIN Account a ON a._id_ = t.account JOIN Process p ON p._id_ = a.processKey
WHERE a.layer NOT IN ('graphs', 'modules', 'streams', 'events', 'earlier_frees');

CREATE VIEW allocations AS
SELECT m._id_ AS id, p.pid, nullif(m.deviceId, -1) AS device,
       CASE m.memoryKind WHEN 2 THEN 'pinned' WHEN 3 THEN 'device' WHEN 4 THEN 'array' WHEN 5 THEN 'managed'
                         WHEN 6 THEN 'device static' WHEN 7 THEN 'managed static' END AS kind,
       m.bytes, printf('0x%x', m.address) AS address,
       (m.start - p.start) / 1e9 AS start_seconds, (nullif(m.end, 0) - p.start) / 1e9 AS end_seconds,
       api.value AS api, name.value AS name, f.function, f.file, f.line, m.allocStack AS stack, f.location
FROM CUPTI_ACTIVITY_KIND_MEMORY m
JOIN Process p ON p._id_ = m.processKey
LEFT JOIN StringTable api ON api._id_ = m.api
LEFT JOIN StringTable name ON name._id_ = m.name
LEFT JOIN leading_frames f ON f.stack = m.allocStack;

CREATE VIEW launches AS
SELECT p.pid, d.deviceId AS device, (l.time - p.start) / 1e9 AS seconds,
       CASE l.graphId WHEN 0 THEN 'kernel' ELSE 'graph' END AS kind,
       CASE l.graphId WHEN 0 THEN name.value ELSE 'graph ' || l.graphId END AS name,
       l.gridX AS grid_x, l.gridY AS grid_y, l.gridZ AS grid_z,
       l.blockX AS block_x, l.blockY AS block_y, l.blockZ AS block_z, l.streamId AS stream
FROM Launch l
JOIN Process p ON p._id_ = l.processKey
LEFT JOIN ProcessGpu d ON d.processKey = l.processKey AND d.gpuKey = l.gpuKey
LEFT JOIN StringTable name ON name._id_ = l.name;

CREATE VIEW failures AS
SELECT p.pid, d.deviceId AS device, (x.time - p.start) / 1e9 AS seconds, x.bytes,
       x.deviceFreeBytes AS device_free_bytes, api.value AS api, error.value AS error,
       f.function, f.file, f.line, x.stack, x.purpose, name.value AS name, x.count, f.location
FROM Failure x
JOIN Process p ON p._id_ = x.processKey
LEFT JOIN ProcessGpu d ON d.processKey = x.processKey AND d.gpuKey = x.gpuKey
LEFT JOIN StringTable api ON api._id_ = x.api
LEFT JOIN StringTable error ON error._id_ = x.error
LEFT JOIN StringTable name ON name._id_ = x.name
LEFT JOIN leading_frames f ON f.stack = x.stack;

CREATE VIEW blocks_in_use AS
SELECT b._id_ AS id, p.pid, b.deviceId AS device, pool.value AS pool, b.bytes, printf('0x%x', b.address) AS address,
       (b.start - p.start) / 1e9 AS start_seconds, (nullif(b.end, 0) - p.start) / 1e9 AS end_seconds,
       f.function, f.file, f.line, b.stack, f.location, b.streamId AS stream, nullif(b.captureId, 0) AS capture
FROM FrameworkBlock b
JOIN Process p ON p._id_ = b.processKey
LEFT JOIN StringTable pool ON pool._id_ = b.pool
LEFT JOIN leading_frames f ON f.stack = b.stack;

CREATE VIEW ranges AS
SELECT p.pid, name.value AS name, n.count, u.layer, u.deviceId AS device, u.peakBytes AS peak_bytes,
       u.netBytes AS net_bytes
FROM RangeName n
JOIN Process p ON p._id_ = n.processKey
LEFT JOIN StringTable name ON name._id_ = n.name
LEFT JOIN RangeUsage u ON u.processKey = n.processKey AND u.name = n.name;
