// Drives code-server in a browser, with the packaged extension installed in a new profile.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { type Browser, chromium, type Page } from "playwright-core";

export const REPOSITORY_ROOT = path.resolve(import.meta.dirname, "../../..");
const TIMEOUT_MS = 120_000;
const USER_SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "security.workspace.trust.startupPrompt": "never",
  "editor.minimap.enabled": false,
  // Under load, word-based suggestions would open first and capture the Tab key.
  "editor.quickSuggestions": { other: "off" },
  "files.autoSave": "off",
  "git.enabled": false,
};

/** Repeats `check` until it does not throw, or rethrows its error after `timeoutMs`. */
export async function retryUntilSuccess(check: () => unknown, timeoutMs = TIMEOUT_MS): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      await check();
      return;
    } catch (error) {
      if (Date.now() > deadline) {
        throw error;
      }
      await sleep(200);
    }
  }
}

export class EditorWindow {
  readonly #tempDirectory = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "retrograph-")));
  readonly project = path.join(this.#tempDirectory, "project");
  #codeServer: ChildProcess | undefined;
  #browser: Browser | undefined;
  page!: Page;

  async launch(...flags: string[]): Promise<void> {
    const getTempPath = (name: string) => path.join(this.#tempDirectory, name);
    const profileFlags = ["--user-data-dir", getTempPath("profile"), "--extensions-dir", getTempPath("extensions")];
    // The models come from the user's cache, unless RETROGRAPH_CACHE is set.
    const env = {
      ...process.env,
      XDG_CONFIG_HOME: getTempPath("config"),
      XDG_DATA_HOME: getTempPath("data"),
      EXTENSIONS_GALLERY: "{}",
      RETROGRAPH_LOG: "debug",
    };
    this.writeFile("../profile/User/settings.json", JSON.stringify(USER_SETTINGS));
    const extension = path.join(REPOSITORY_ROOT, "target/packages/retrograph.vsix");
    execFileSync("code-server", [...profileFlags, "--install-extension", extension], { env });

    const serverFlags = [
      "--bind-addr",
      "127.0.0.1:0",
      "--auth",
      "none",
      "--disable-telemetry",
      "--disable-update-check",
    ];
    // `detached` creates a process group, so that `close` can kill all descendants.
    const codeServer = spawn("code-server", [...profileFlags, ...serverFlags, ...flags], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.#codeServer = codeServer;
    let address: string | undefined;
    readline
      .createInterface(codeServer.stdout)
      .on("line", (line) => (address ??= /listening on (http\S+)/.exec(line)?.[1]));
    await retryUntilSuccess(() => {
      assert.ok(address, "code-server is not listening");
    });

    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    this.#browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    this.page = await this.#browser.newPage({ viewport: { width: 1100, height: 520 }, reducedMotion: "reduce" });
    this.page.setDefaultTimeout(TIMEOUT_MS);
    await this.page.route(
      (url) => url.hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await this.page.goto(`${address ?? ""}?folder=${encodeURIComponent(this.project)}`);
    await this.page.locator(".explorer-item").first().waitFor();
  }

  async close(): Promise<void> {
    await this.#browser?.close();
    if (this.#codeServer?.pid && this.#codeServer.exitCode === null) {
      process.kill(-this.#codeServer.pid, "SIGKILL");
      await once(this.#codeServer, "exit");
    }
    fs.rmSync(this.#tempDirectory, { recursive: true, maxRetries: 5 });
  }

  writeFile(file: string, text: string): void {
    fs.mkdirSync(path.dirname(path.join(this.project, file)), { recursive: true });
    fs.writeFileSync(path.join(this.project, file), text);
  }

  readFile(file: string): string {
    return fs.readFileSync(path.join(this.project, file), "utf8");
  }

  /** Returns the contents of the extension's output channel, which receives the server's standard error. */
  readServerLog(): string {
    const logFiles = fs.globSync(path.join(this.#tempDirectory, "profile/logs/**/retrograph.log"));
    return logFiles.map((file) => fs.readFileSync(file, "utf8")).join("");
  }

  /** Opens `file` and moves the cursor to the end of `line` (1-based). */
  async openFileAtLine(file: string, line: number): Promise<void> {
    await this.selectQuickPickItem(`${file}:${line}`, path.basename(file));
    await this.waitForText("#status\\.editor\\.selection", new RegExp(`^Ln ${line},`));
    await this.waitForText(".tab.active", new RegExp(path.basename(file)));
    await this.pressKeys("End");
  }

  async runCommand(command: string): Promise<void> {
    await this.selectQuickPickItem(`>${command}`, command);
  }

  async selectQuickPickItem(query: string, label: string): Promise<void> {
    await this.pressKeys("F1");
    await this.page.locator(".quick-input-box input").fill(query);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: label }).first().click();
  }

  async pressKeys(...keys: string[]): Promise<void> {
    for (const key of keys) {
      await this.page.keyboard.press(key);
    }
  }

  async getText(selector: string): Promise<string> {
    return (await this.page.locator(selector).allTextContents()).join("").replaceAll("\u00a0", " ").trim();
  }

  async waitForText(selector: string, expected: RegExp, timeoutMs?: number): Promise<void> {
    await retryUntilSuccess(async () => {
      assert.match(await this.getText(selector), expected);
    }, timeoutMs);
  }

  async saveAndExpect(file: string, expected: string): Promise<void> {
    await this.pressKeys("Control+s");
    await retryUntilSuccess(() => {
      assert.ok(this.readFile(file).includes(expected), this.readFile(file));
    });
  }

  async saveScreenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: path.join(REPOSITORY_ROOT, "target/screenshots", `${name}.png`) });
  }
}

export const GHOST_TEXT_SELECTOR = ".view-line [class*=ghost-text]";
export const STATUS_SELECTOR = "[id='retrograph.retrograph.status']";
export const NOTIFICATION_SELECTOR = ".notification-list-item-message";
