-- A file that is being written holds one process, whose key is 1.

-- name: insert_feature
INSERT OR IGNORE INTO Feature (processKey, feature) VALUES (1, :feature)

-- name: upsert_block_use
INSERT INTO BlockUse (processKey, allocOrder, firstOrder, lastOrder, how)
VALUES (1, :allocOrder, :firstOrder, :lastOrder, :how) ON CONFLICT (processKey, allocOrder)
DO UPDATE SET lastOrder = excluded.lastOrder, how = how | excluded.how

-- name: upsert_pinned_request
INSERT INTO PinnedRequest (processKey, allocOrder, bytes)
VALUES (1, :allocOrder, :bytes) ON CONFLICT (processKey, allocOrder) DO UPDATE SET bytes = max(bytes, excluded.bytes)

-- name: insert_migration
INSERT INTO Migration (processKey, eventOrder, time, address, amount, kind)
VALUES (1, :eventOrder, :time, :address, :amount, :kind)

-- name: upsert_invalid_free
INSERT INTO InvalidFree (processKey, stack, eventOrder, time, address, api, count)
VALUES (1, :stack, :eventOrder, :time, :address, :api, 1) ON CONFLICT (processKey, stack) DO UPDATE SET count = count + 1

-- name: insert_model_tensor
INSERT INTO ModelTensor (processKey, eventOrder, address, bytes, module, name, kind)
VALUES (1, :eventOrder, :address, :bytes, :module, :name, :kind)

-- name: insert_allocator_settings
INSERT OR REPLACE INTO AllocatorSettings (processKey, pool, settings)
VALUES (1, :pool, :settings)
