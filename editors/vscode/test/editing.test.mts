// The steps share one window, and each depends on the state that the previous one leaves.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import {
  retryUntilSuccess,
  GHOST_TEXT_SELECTOR,
  NOTIFICATION_SELECTOR,
  REPOSITORY_ROOT,
  STATUS_SELECTOR,
  EditorWindow,
} from "./window.mts";

const COUNTER_FILE = "bookshop/counter.py";
const PYTHON_CALL = "warehouse.reserve_copies(item.isbn, item.quantity, holder=order.reference)";
const CPP_CALL = "kiln.ramp_to(kBisqueKelvin, kSlowly);";

const formatHeader = (name: string, line: string) => `inline void fire_${name}(Kiln& kiln) {\n    ${line}\n}\n`;
const createCell = (source: string) => ({
  cell_type: "code",
  source,
  metadata: {},
  outputs: [],
  execution_count: null,
});
const formatPlotCall = (name: string) => `draw_tide(${name}, datum=chart_datum)`;

function writeProject(window: EditorWindow): void {
  fs.cpSync(path.join(REPOSITORY_ROOT, "sample"), window.project, { recursive: true });
  window.writeFile(COUNTER_FILE, window.readFile(COUNTER_FILE).replace("warehouse.res\n", "\n"));
  for (const name of ["cup", "jug", "urn"]) {
    window.writeFile(`kiln/${name}.h`, formatHeader(name, CPP_CALL));
  }
  window.writeFile("kiln/pot.h", formatHeader("pot", "kiln.r"));
  const cells = [
    "%matplotlib inline",
    ...["north", "south", "east"].map((side) => `harbour = load("${side}")\n${formatPlotCall("harbour")}`),
  ];
  const metadata = { language_info: { name: "python" } };
  const lastCell = createCell('harbour = load("west")\ndraw_');
  window.writeFile(
    "tides.ipynb",
    JSON.stringify({ cells: [...cells.map(createCell), lastCell], metadata, nbformat: 4, nbformat_minor: 2 }),
  );
  // A workspace must not be able to choose the executable or the runtime library.
  setWorkspaceSettings(window, {
    "retrograph.server": "/nonexistent/server",
    "retrograph.runtime_library": "/nonexistent/library",
  });
}

function setWorkspaceSettings(window: EditorWindow, settings: Record<string, unknown>): void {
  window.writeFile(".vscode/settings.json", JSON.stringify({ "files.associations": { "*.h": "c" }, ...settings }));
}

await test("VS Code", async (context) => {
  const window = new EditorWindow();
  context.after(() => window.close());
  let hasFailed = false;
  const runStep = (name: string, body: () => Promise<void>) =>
    context.test(name, async () => {
      assert.ok(!hasFailed, "an earlier step failed");
      await body().catch(async (error: unknown) => {
        hasFailed = true;
        await window.saveScreenshot("vscode-failure");
        throw error;
      });
    });
  const waitForExplanation = (expected: RegExp, lastKey: string) =>
    retryUntilSuccess(async () => {
      // VS Code sends no request if the palette opens immediately after a keystroke.
      await window.page.keyboard.press("Backspace");
      await window.page.keyboard.press(lastKey, { delay: 500 });
      await window.runCommand("retrograph: Explain the Last Request");
      await window.waitForText(NOTIFICATION_SELECTOR, expected, 3000);
    });
  writeProject(window);
  await window.launch();

  await runStep("starts only once the workspace is trusted", async () => {
    await window.openFileAtLine(COUNTER_FILE, 7);
    await window.waitForText(STATUS_SELECTOR, /untrusted/);
    await window.page.locator(STATUS_SELECTOR).click();
    await window.page.locator(".quick-input-list").getByText("Manage workspace trust").click();
    await window.page
      .getByRole("button", { name: /^Trust/ })
      .first()
      .click();
    await window.waitForText(STATUS_SELECTOR, /ready \((cpu|cuda)\)/);
    await window.pressKeys("Control+w");
  });

  await runStep("shows ghost text while typing, and accepts a word, a line and all", async () => {
    await window.openFileAtLine(COUNTER_FILE, 7);
    await window.page.keyboard.type("warehouse.res");
    await window.waitForText(GHOST_TEXT_SELECTOR, /^erve_copies\(.*reference\)/);
    await window.saveScreenshot("vscode");
    await window.pressKeys("Control+ArrowRight");
    await window.saveAndExpect(COUNTER_FILE, "warehouse.reserve_copies\n");
    await window.waitForText(GHOST_TEXT_SELECTOR, /^\(item.*reference\)/);
    await window.pressKeys("Control+ArrowDown");
    await window.saveAndExpect(COUNTER_FILE, `        ${PYTHON_CALL}\n    return`);
  });

  await runStep("opens the source of the suggestion", async () => {
    await window.runCommand("retrograph: Open the Source of the Last Suggestion");
    await window.waitForText(".tab.active", /(phone|web)\.py/);
    await window.waitForText("#status\\.editor\\.selection", /^Ln 7,/);
  });

  await runStep("explains why there was no suggestion", async () => {
    await window.openFileAtLine(COUNTER_FILE, 7);
    await window.page.keyboard.type("  # for ");
    await waitForExplanation(/no suggestion at bookshop\/counter\.py:7\. Comments/, "Space");
  });

  await runStep("cycles through alternatives", async () => {
    await window.openFileAtLine(COUNTER_FILE, 8);
    await window.pressKeys("Enter");
    await window.page.keyboard.type("total = ");
    await window.pressKeys("Alt+\\");
    await window.waitForText(GHOST_TEXT_SELECTOR, /./);
    const first = await window.getText(GHOST_TEXT_SELECTOR);
    await window.pressKeys("Alt+]");
    await retryUntilSuccess(async () => {
      assert.ok(![first, ""].includes(await window.getText(GHOST_TEXT_SELECTOR)));
    });
    const second = await window.getText(GHOST_TEXT_SELECTOR);
    await window.pressKeys("Tab");
    await window.saveAndExpect(COUNTER_FILE, `total = ${second}`);
  });

  await runStep("pauses and resumes", async () => {
    await window.runCommand("retrograph: Pause or Resume");
    await window.waitForText(STATUS_SELECTOR, /paused/);
    await waitForExplanation(/paused/, "x");
    await window.runCommand("retrograph: Pause or Resume");
    await window.waitForText(STATUS_SELECTOR, /ready/);
  });

  await runStep("completes a header that is opened as C", async () => {
    await window.openFileAtLine("kiln/pot.h", 2);
    // The arguments come from the retrieved context, which is prefetched once the cursor is idle.
    await retryUntilSuccess(() => {
      assert.match(window.readServerLog(), / for line 2$/m);
    });
    await window.waitForText("#status\\.editor\\.mode", /^C$/);
    await window.pressKeys("a", "Alt+\\");
    await window.waitForText(GHOST_TEXT_SELECTOR, /^mp_to\(.*;/);
    await window.pressKeys("Tab");
    await window.saveAndExpect("kiln/pot.h", formatHeader("pot", CPP_CALL));
  });

  await runStep("completes a notebook cell from the preceding cells", async () => {
    await window.page.setViewportSize({ width: 1100, height: 800 });
    await window.selectQuickPickItem("tides.ipynb", "tides.ipynb");
    await window.page.locator(".notebook-editor .view-line", { hasText: "west" }).click();
    await window.waitForText(".statusbar", /Cell 5 of 5/);
    await window.pressKeys("Control+End", "t", "Alt+\\");
    await window.waitForText(GHOST_TEXT_SELECTOR, /^ide\(harbour, datum=chart_datum\)/);
    await window.pressKeys("Tab", "Control+s");
    await retryUntilSuccess(() => {
      assert.equal(window.readFile("tides.ipynb").split(formatPlotCall("harbour")).length - 1, 4);
    });
  });

  await runStep("applies .retrograph.toml, and lets VS Code settings override it", async () => {
    window.writeFile("kiln/pan.h", formatHeader("pan", "kiln.ra"));
    window.writeFile(".retrograph.toml", "confidence = 1\n");
    await window.openFileAtLine("kiln/pan.h", 2);
    await waitForExplanation(/no suggestion at kiln\/pan\.h:2/, "a");
    setWorkspaceSettings(window, { "retrograph.confidence": 0.1 });
    await retryUntilSuccess(async () => {
      await window.pressKeys("Backspace", "a");
      await window.waitForText(GHOST_TEXT_SELECTOR, /^mp_to/, 3000);
    });
  });
});
