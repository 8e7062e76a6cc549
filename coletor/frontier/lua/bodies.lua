-- Where recent bodies are kept, so that an identical one is not stored again.
-- Two generations bound the memory: the older is dropped when the newer is full.

-- Arguments: digests. Returns digest -> reference for those that are known.
function ops.find_bodies(request)
  local generation, found = number('bodies_generation'), {}
  for _, digest in ipairs(request.digests) do
    found[digest] = redis.call('HGET', keys.bodies(generation), digest)
      or redis.call('HGET', keys.bodies(generation - 1), digest) or nil
  end
  return found
end

-- Arguments: bodies (digest -> reference, all durable), window.
function ops.remember_bodies(request)
  local generation = number('bodies_generation')
  for digest, reference in pairs(request.bodies) do
    redis.call('HSETNX', keys.bodies(generation), digest, reference)
  end
  if redis.call('HLEN', keys.bodies(generation)) >= request.window then
    redis.call('UNLINK', keys.bodies(generation - 1))
    count('bodies_generation', 1)
  end
end
