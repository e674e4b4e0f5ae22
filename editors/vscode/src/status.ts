import * as vscode from "vscode";

const ICONS = {
  loading: "loading~spin",
  downloading: "cloud-download",
  indexing: "sync~spin",
  ready: "check",
  paused: "debug-pause",
  failed: "error",
  // The extension sets these two states. The server never sends them.
  stopped: "circle-slash",
  untrusted: "shield",
};

export interface Status {
  state: keyof typeof ICONS;
  message: string;
  percent?: number;
  device?: string;
}

export class StatusItem {
  readonly #item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);

  constructor() {
    this.#item.name = "retrograph";
    this.#item.command = "retrograph.actions";
  }

  show({ state, message, percent, device }: Status): void {
    const progress = percent === undefined ? "" : ` ${percent}%`;
    this.#item.text = `$(${ICONS[state]}) retrograph: ${state === "ready" ? `ready (${device ?? ""})` : state + progress}`;
    this.#item.tooltip = message;
    this.#item.backgroundColor =
      state === "failed" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
    this.#item.show();
  }

  dispose(): void {
    this.#item.dispose();
  }
}
