// Runs a Lua script that returns an integer.

#include "lua.h"
#include "driver.h"
#include "lauxlib.h"
#include "lualib.h"

// Calls, allocation, tables and sorting, string patterns, floating point, and a sieve.
static const char REFERENCE[] =
    "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
    "local result = fib(29)\n"

    "local function tree(depth)\n"
    "  if depth == 0 then return {} end\n"
    "  return {tree(depth - 1), tree(depth - 1)}\n"
    "end\n"
    "local function size(t) if t[1] then return 1 + size(t[1]) + size(t[2]) end return 1 end\n"
    "for i = 1, 12 do result = result + size(tree(12)) end\n"

    "local seed, list, counts = 1, {}, {}\n"
    "for i = 1, 60000 do\n"
    "  seed = (seed * 1105 + 12345) & 1048575\n"
    "  list[i] = seed\n"
    "  counts[seed >> 6] = (counts[seed >> 6] or 0) + 1\n"
    "end\n"
    "table.sort(list, function(a, b) return a < b end)\n"
    "result = result + list[500]\n"

    "local words = {}\n"
    "for i = 1, 20000 do\n"
    "  words[i] = string.char(97 + list[i] % 26, 97 + i % 26, 97 + i % 7) .. 'ing'\n"
    "end\n"
    "local text = table.concat(words, ' ')\n"
    "for pass = 1, 5 do\n"
    "  for word in text:gmatch('%a+') do counts[word] = (counts[word] or 0) + 1 end\n"
    "  result = result + #text:gsub('[aeiou](%a)', '%1')\n"
    "end\n"

    "for row = 0, 199 do for column = 0, 199 do\n"
    "  local x, y, n = 0.0, 0.0, 0\n"
    "  while n < 60 and x * x + y * y < 4 do\n"
    "    x, y = x * x - y * y + column / 100 - 1.5, 2 * x * y + row / 100 - 1\n"
    "    n = n + 1\n"
    "  end\n"
    "  result = result + n\n"
    "end end\n"

    "local prime = {}\n"
    "for i = 2, 600000 do prime[i] = true end\n"
    "for i = 2, 600000 do\n"
    "  if prime[i] then\n"
    "    result = result + 1\n"
    "    for multiple = 2 * i, 600000, i do prime[multiple] = false end\n"
    "  end\n"
    "end\n"
    "return result\n";

// Backtracking, objects with metamethods, coroutines, formatting, and errors.
static const char TRAIN[] =
    "local function queens(n, row, columns)\n"
    "  if row > n then return 1 end\n"
    "  local count = 0\n"
    "  for column = 1, n do\n"
    "    local safe = true\n"
    "    for r = 1, row - 1 do\n"
    "      local gap = columns[r] - column\n"
    "      if gap == 0 or gap == row - r or gap == r - row then safe = false break end\n"
    "    end\n"
    "    if safe then columns[row] = column count = count + queens(n, row + 1, columns) end\n"
    "  end\n"
    "  return count\n"
    "end\n"
    "local result = queens(9, 1, {})\n"

    "local Vector = {}\n"
    "local function vector(x, y) return setmetatable({x = x, y = y}, Vector) end\n"
    "function Vector.__add(a, b) return vector(a.x * 0.5 + b.x, a.y * 0.25 + b.y) end\n"
    "local position = vector(0.0, 0.0)\n"
    "for i = 1, 30000 do position = position + vector(i % 17, i % 5) end\n"
    "result = result + math.floor(100 * position.x * position.y)\n"

    "local function lines()\n"
    "  for i = 1, 10000 do coroutine.yield(('key%d=%x'):format(i * 7 % 1009, i)) end\n"
    "end\n"
    "local keys = {}\n"
    "for line in coroutine.wrap(lines) do\n"
    "  local key, value = line:match('^(%w+)=(%x+)$')\n"
    "  keys[#keys + 1] = key\n"
    "  if not pcall(assert, tonumber(value, 16) % 10 ~= 0) then result = result + 1 end\n"
    "end\n"
    "table.sort(keys)\n"
    "return result + keys[5000]:byte(-1)\n";

int main(int argc, char **argv) {
  const char *script = is_training(argc, argv) ? TRAIN : REFERENCE;
  lua_State *lua = luaL_newstate();
  CHECK(lua);
  luaL_openlibs(lua);
  if (luaL_dostring(lua, script)) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    return 1;
  }
  CHECK(lua_isinteger(lua, -1));
  sum_word(lua_tointeger(lua, -1));
  return print_checksum();
}
