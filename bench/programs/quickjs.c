// Runs a JavaScript program whose value is an integer.

#include "quickjs.h"
#include "driver.h"

// Calls, allocation, maps and sorting, regular expressions, JSON, and floating point.
static const char REFERENCE[] =
    "(function () {\n"
    "  function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
    "  let result = fib(28);\n"

    "  class Tree {\n"
    "    constructor(depth) {\n"
    "      this.left = depth ? new Tree(depth - 1) : null;\n"
    "      this.right = depth ? new Tree(depth - 1) : null;\n"
    "    }\n"
    "    size() { return this.left ? 1 + this.left.size() + this.right.size() : 1; }\n"
    "  }\n"
    "  for (let i = 0; i < 12; i++) result += new Tree(12).size();\n"

    "  let seed = 1, list = [], counts = new Map;\n"
    "  for (let i = 0; i < 50000; i++) {\n"
    "    seed = (seed * 1105 + 12345) & 1048575;\n"
    "    list.push(seed);\n"
    "    counts.set(seed >> 6, (counts.get(seed >> 6) || 0) + 1);\n"
    "  }\n"
    "  list.sort((a, b) => a - b);\n"
    "  result += list[500];\n"

    "  let text = list.slice(0, 15000).map(x => x.toString(36)).join(' ');\n"
    "  for (let pass = 0; pass < 3; pass++)\n"
    "    result += text.replace(/[aeiou](\\w)/g, '$1').split(' ').length;\n"
    "  result += JSON.parse(JSON.stringify(\n"
    "    list.slice(0, 10000).map(x => ({x, y: 'v' + x})))).length;\n"

    "  for (let row = 0; row < 150; row++)\n"
    "    for (let column = 0; column < 150; column++) {\n"
    "      let x = 0, y = 0, n = 0;\n"
    "      while (n < 50 && x * x + y * y < 4) {\n"
    "        let next = x * x - y * y + column / 64 - 1.5;\n"
    "        y = 2 * x * y + row / 64 - 1;\n"
    "        x = next;\n"
    "        n++;\n"
    "      }\n"
    "      result += n;\n"
    "    }\n"
    "  return result | 0;\n"
    "})()\n";

// Dynamic programming, typed arrays, generators, sets, templates, and exceptions.
static const char TRAIN[] =
    "(function () {\n"
    "  function distance(a, b) {\n"
    "    let above = Array.from({length: b.length + 1}, (_, j) => j);\n"
    "    for (let i = 0; i < a.length; i++) {\n"
    "      const row = [i + 1];\n"
    "      for (let j = 0; j < b.length; j++)\n"
    "        row.push(Math.min(row[j] + 1, above[j + 1] + 1, above[j] + (a[i] !== b[j])));\n"
    "      above = row;\n"
    "    }\n"
    "    return above[b.length];\n"
    "  }\n"
    "  let result = distance('register'.repeat(35), 'regatta'.repeat(35));\n"

    "  const heat = new Float64Array(500).map((_, i) => i % 23);\n"
    "  for (let step = 0; step < 150; step++)\n"
    "    for (let i = 1; i < 499; i++) heat[i] = (heat[i - 1] + 2 * heat[i] + heat[i + 1]) / 4;\n"
    "  result += 1000 * heat[20];\n"

    "  function* lines() {\n"
    "    for (let i = 0; i < 5000; i++) yield `key${i * 7 % 1009}=${i.toString(16)}`;\n"
    "  }\n"
    "  const keys = new Set;\n"
    "  for (const line of lines()) {\n"
    "    const [, key, value] = /^(\\w+)=([0-9a-f]+)$/.exec(line);\n"
    "    try {\n"
    "      if (parseInt(value, 16) % 10 === 0) throw {key};\n"
    "      keys.add(key);\n"
    "    } catch (skipped) {\n"
    "      result += skipped.key.length;\n"
    "    }\n"
    "  }\n"
    "  return result + [...keys].sort().indexOf('key500') | 0;\n"
    "})()\n";

// Hash tables are seeded from this, and the system's entropy would make the counts vary.
static int repeatable_bytes(void *unused, uint8_t *bytes, size_t size) {
  for (size_t at = 0; at < size; at++)
    bytes[at] = next_random();
  return 0;
}

int main(int argc, char **argv) {
  const char *script = is_training(argc, argv) ? TRAIN : REFERENCE;
  JSRuntimeOptions options = {JS_RUNTIME_OPTIONS_VERSION, .random_bytes = repeatable_bytes};
  JSRuntime *runtime = JS_NewRuntime3(&options);
  CHECK(runtime);
  JSContext *context = JS_NewContext(runtime);
  CHECK(context);
  JSValue value = JS_Eval(context, script, strlen(script), "workload.js", JS_EVAL_TYPE_GLOBAL);
  if (JS_IsException(value)) {
    fprintf(stderr, "%s\n", JS_ToCString(context, JS_GetException(context)));
    return 1;
  }
  int32_t result;
  CHECK(JS_ToInt32(context, &result, value) == 0);
  sum_word(result);
  return print_checksum();
}
