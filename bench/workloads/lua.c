// An interpreter: calls, tables, strings and garbage collection.
#include "workload.h"

#include <lauxlib.h>
#include <lualib.h>

static const char kProgram[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "local function tree(d) return d == 0 and {} or { tree(d - 1), tree(d - 1) } end\n"
    "local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end\n"
    "local total = fib(27)\n"
    "for _ = 1, 20 do total = total + size(tree(11)) end\n"
    "local words = {}\n"
    "for i = 1, 20000 do words[i] = ('%x'):format(i * 2654435761 % 1000003) end\n"
    "table.sort(words)\n"
    "return total + select(2, table.concat(words, ' '):gsub('%a+', string.upper))";

static lua_State *state;

static void prepare(void) {
  state = luaL_newstate();
  REQUIRE(state);
  luaL_openlibs(state);
}

static void run(void) {
  lua_settop(state, 0);
  REQUIRE(luaL_dostring(state, kProgram) == LUA_OK);
}

static unsigned long long result(void) { return lua_tointeger(state, -1); }

const Row kRows[] = {{"run", prepare, run, result}, {0}};
