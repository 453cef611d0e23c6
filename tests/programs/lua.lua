-- An interpreter leans on what a capability compiler finds hard: tagged unions of pointers and
-- numbers, computed goto, longjmp, variadics, and a stack that realloc moves.

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end
local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end
for _, mode in ipairs { "incremental", "generational" } do
  collectgarbage(mode)
  local total = 0
  for _ = 1, 10 do total = total + size(tree(11)) end
  print(mode, total)
end

local weak = setmetatable({}, { __mode = "v" })
local finalised = 0
for i = 1, 100 do weak[i] = setmetatable({}, { __gc = function() finalised = finalised + 1 end }) end
collectgarbage()
print("finalised", finalised, next(weak))

local squares = coroutine.wrap(function()
  for i = 1, 3 do print(pcall(function() coroutine.yield(i * i); error({ i }) end) == false) end
end)
print(squares(), squares(), squares())

local function endless(n) return 1 + endless(n + 1) end
print(pcall(endless, 1))
print(pcall(string.gsub, "x", ".", function() error("through C") end))
print(load("return " .. ("("):rep(1000) .. "1" .. (")"):rep(1000)))
print(pcall(function() return 1 // 0 end))
do
  local _ <close> = setmetatable({}, { __close = function() print("closed") end })
end

local words = {}
for i = 1, 5000 do words[i] = ("%x"):format(i * 2654435761 % 1000003) end
table.sort(words, function(a, b) return a:reverse() < b:reverse() end)
local text = table.concat(words, " ")
print(#text, text:sub(1, 40), select(2, text:gsub("%f[%w]%d+%f[%W]", "%0%0")))
print(("%5.2f|%-8s|%q|%a|%g"):format(math.pi, "é", "a\n\0", 0.1, 1e100))
print(string.unpack("<i3z d", string.pack("<i3z d", -2, "packed", 2.5)))
print(utf8.char(955, 8364), utf8.len("λ€"), math.maxinteger + 1, 7 % -3, 2 ^ 0.5, tonumber("0x.8p1"))
print(load(string.dump(function(a, b) return a * b end))(6, 7))
print(os.date("!%Y-%m-%d %H:%M:%S", 1700000000))

local file = assert(io.open("words.txt", "w+"))
file:write(text, "\n", 42, " ", 1.5)
file:seek("set")
print(file:read("l") == text, file:read("n", "n"))
file:close()
print(os.remove("words.txt"), io.open("words.txt"))
