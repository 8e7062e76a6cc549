-- Short texts that a spider's workers leave for each other, on named shelves.
-- Two generations bound a shelf's memory: the older is dropped when the newer is full.
local NOTES_IN_A_GENERATION = 200000

local function shelf_key(shelf, age)
  return keys.notes(shelf .. ':' .. (number('notes:' .. shelf) - age))
end

local function find_note(shelf, name)
  return redis.call('HGET', shelf_key(shelf, 0), name)
    or redis.call('HGET', shelf_key(shelf, 1), name) or nil
end

-- Arguments: shelf, names. Returns name -> text for those that are known.
function ops.find_notes(request)
  local found = {}
  for _, name in ipairs(request.names) do found[name] = find_note(request.shelf, name) end
  return found
end

-- The first text for a name stands. Arguments: shelf, notes (name -> text).
-- Returns name -> text for those that were known before.
function ops.add_notes(request)
  local shelf, found = request.shelf, {}
  for name, text in pairs(request.notes) do
    found[name] = find_note(shelf, name)
    redis.call('HSETNX', shelf_key(shelf, 0), name, found[name] or text)
  end
  if redis.call('HLEN', shelf_key(shelf, 0)) >= NOTES_IN_A_GENERATION then
    redis.call('UNLINK', shelf_key(shelf, 1))
    count('notes:' .. shelf, 1)
  end
  return found
end
