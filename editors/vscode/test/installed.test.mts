// Tests the first start in a real project. scripts/package runs this with an empty cache.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

import { GHOST_TEXT_SELECTOR, STATUS_SELECTOR, EditorWindow } from "./window.mts";

const EXPECTED_LINE = "        except (BlockingIOError, InterruptedError):";
const DOWNLOAD_TIMEOUT_MS = 20 * 60_000;

await test("completes a line of asyncio", async (context) => {
  const window = new EditorWindow();
  context.after(() => window.close());
  const asyncioDirectory = execFileSync("python3", ["-c", "import asyncio; print(asyncio.__path__[0])"], {
    encoding: "utf8",
  });
  fs.cpSync(asyncioDirectory.trim(), window.project, { recursive: true });
  const lines = window.readFile("selector_events.py").split("\n");
  const lineIndex = lines.lastIndexOf(EXPECTED_LINE);
  window.writeFile("selector_events.py", lines.with(lineIndex, "        except (B").join("\n"));

  await window.launch("--disable-workspace-trust");
  await window.openFileAtLine("selector_events.py", lineIndex + 1);
  await window.waitForText(STATUS_SELECTOR, /ready/, DOWNLOAD_TIMEOUT_MS);
  await window.pressKeys("Alt+\\");
  await window.waitForText(GHOST_TEXT_SELECTOR, /^lockingIOError, InterruptedError\):/);
  await window.pressKeys("Tab");
  await window.saveAndExpect("selector_events.py", lines.slice(0, lineIndex + 1).join("\n"));
});
