//! The page of `regatta compare --html`, in headless Chromium.

use std::time::Duration;

use serde_json::{Value, json};

use crate::compare::{ODD_FILE, ODD_NAMES, PRESSURE};
use crate::report::with_mangled_names;
use crate::sandbox::{Sandbox, stdout};

const CHROMIUM: &str = "chromium --headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --user-data-dir=profile --window-size=1300,1000 --dump-dom";

/// Opens `a.html`, runs `script` as a function's body after the page's own, and returns its value.
fn evaluate(sandbox: &Sandbox, script: &str) -> Value {
    let probe = format!(
        r#"<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const texts = (selector) => all(selector).map((node) => node.textContent);
        const click = (text) => all("button").find((node) => node.textContent === text).click();
        const set = (id, value) => {{
          document.getElementById(id).value = value;
          for (const type of ["input", "change"]) document.getElementById(id).dispatchEvent(new Event(type));
        }};
        let result;
        try {{ result = (() => {{ {script} }})(); }} catch (error) {{ result = error.stack; }}
        document.documentElement.textContent = JSON.stringify(result).replace(/[<>&]/g, (c) => `\\u00${{c.charCodeAt(0).toString(16)}}`);
        </script>"#
    );
    sandbox.write("probe.html", sandbox.read("a.html") + &probe);
    let mut chromium = sandbox.command(CHROMIUM);
    if rustix::process::geteuid().is_root() {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("file://{}", sandbox.path("probe.html").display()));
    let dom = stdout(&chromium.timeout(Duration::from_secs(120)).assert().success());
    let text =
        dom.split_once("<html lang=\"en\">").and_then(|(_, rest)| rest.split_once("</html>"));
    serde_json::from_str(text.unwrap().0).unwrap_or_else(|error| panic!("{error}: {dom}"))
}

#[test]
fn the_page_sorts_filters_and_shows_a_function() {
    let sandbox = Sandbox::with_ir(PRESSURE);
    sandbox
        .succeed("regatta compare a.ll --allocators irc,basic --run --function mix --html a.html");
    let seen = evaluate(
        &sandbox,
        r##"
        const names = () => texts("#functions tbody button");
        const canvas = all("canvas")[0];
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        const seen = {
          opens: texts("#name"),
          hasBars: all(".gauge i").some((bar) => bar.offsetWidth > 0),
          isDrawn: new Set(new Uint32Array(pixels.buffer)).size > 10,
          hottest: texts("#assembly .label .note").filter((text) => text === "1000 runs").length,
          isShaded: all("#assembly .line").some((line) => line.style.getPropertyValue("--hot") === "1"),
          marksSpillCode: all("#assembly :is(.spill, .reload, .folded)").length > 0,
          // Nine values and a counter are live in the loop.
          pressure: ranges.pressures[0].peak >= 10,
        };
        click("Function");
        seen.ascending = names();
        click("Function");
        seen.descending = names();
        set("filter", "NEX");
        seen.filtered = names();
        click("next");
        seen.chosen = texts("#name");
        set("build", 2);
        seen.sides = texts("#sides div");
        seen.hasRangesOfLlvm = !document.getElementById("ranges").hidden;
        return seen;
        "##,
    );
    let expected = json!({
        "opens": ["mix"], "hasBars": true, "isDrawn": true, "hottest": 2, "isShaded": true,
        "marksSpillCode": true, "pressure": true,
        "ascending": ["main", "mix", "next"], "descending": ["next", "mix", "main"],
        "filtered": ["next"], "chosen": ["next"],
        "sides": ["greedy", "basic"], "hasRangesOfLlvm": false,
    });
    assert_eq!(seen, expected);
}

#[test]
fn odd_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write(ODD_FILE, ODD_NAMES);
    let line = "regatta compare --strict --allocators irc --function main --html a.html";
    sandbox.command(line).arg(ODD_FILE).assert().success();
    let seen = evaluate(
        &sandbox,
        r##"return [
          document.title,
          texts("#origin")[0],
          texts("#functions tbody button").sort(),
          texts("#assembly .line").filter((text) => text.includes("document.title=1")).length,
        ];"##,
    );
    let names =
        ["</script><script>document.title=1</script>", r"a b'c # @\u{1b}[2J\n", "main", "é"];
    assert_eq!(seen, json!(["irc against greedy", "in <b>a b'c.ll", names, 2]));
}

#[test]
fn the_page_answers_first_and_names_are_demangled() {
    let sandbox = with_mangled_names();
    sandbox.succeed("regatta compare a.ll --allocators basic --run --html a.html --json a.json");
    let seen = evaluate(
        &sandbox,
        r##"
        const top = (id) => document.getElementById(id).offsetTop;
        const filtered = (text) => (set("filter", text), texts("#functions tbody button"));
        return {
          verdicts: texts("#verdicts p"),
          isInOrder: top("verdicts") < top("functions") && top("functions") < top("summary"),
          columns: texts("#functions th").slice(0, 4),
          last: texts("#summary th:first-child").at(-1),
          opens: [...texts("#name"), ...texts("#origin")],
          filtered: ["rng::", "_ZN3dsp", "absent"].map(filtered),
          shown: texts("#shown")[0],
        };
        "##,
    );
    let report: Value = serde_json::from_str(&sandbox.read("a.json")).unwrap();
    let expected = json!({
        "verdicts": [report["verdicts"][0]["sentence"]], "isInOrder": true,
        "columns": ["Function", "greedy", "Instructions", "Share"], "last": "In the code",
        "opens": ["dsp::mix(int)", "_ZN3dsp3mixEi in a.ll"],
        "filtered": [["rng::next"], ["dsp::mix(int)"], []], "shown": "Nothing matches.",
    });
    assert_eq!(seen, expected);
}

#[test]
fn a_page_of_5000_functions_stays_small_and_quick() {
    let sandbox = Sandbox::new();
    let function = |n| format!("define i32 @_ZN3big5f{n:04}Ei(i32 %x) nounwind {{ ret i32 %x }}\n");
    sandbox.write("a.ll", String::from_iter((0..5000).map(function)));
    sandbox.succeed("regatta compare a.ll --allocators basic --html a.html");
    let seen = evaluate(
        &sandbox,
        r##"
        const names = () => texts("#functions tbody button");
        const view = document.getElementById("functions");
        const times = [];
        const timed = (action) => {
          const start = performance.now();
          action();
          view.offsetHeight;
          times.push(performance.now() - start);
        };
        const seen = { shown: texts("#shown")[0], isSmall: all("body :not(script)").length < 1000 };
        timed(() => click("Function"));
        timed(() => { view.scrollTop = 1e9; view.onscroll(); });
        seen.last = names().at(-1);
        const bottom = (node) => node.getBoundingClientRect().bottom;
        seen.isInView = Math.abs(bottom(all("#functions tr").at(-1)) - bottom(view)) < 24;
        timed(() => set("filter", "big::f432"));
        seen.filtered = names().length;
        timed(() => click("big::f4321(int)"));
        seen.chosen = texts("#name")[0];
        return [seen, Math.max(...times)];
        "##,
    );
    let expected = json!({
        "shown": "5,000 of 5,000", "isSmall": true, "last": "big::f4999(int)", "isInView": true,
        "filtered": 10, "chosen": "big::f4321(int)",
    });
    assert_eq!(seen[0], expected, "{seen}");
    // Far more than it needs, since other tests share the processor.
    assert!(seen[1].as_f64().unwrap() < 1000.0, "the slowest action took {} ms", seen[1]);
}
