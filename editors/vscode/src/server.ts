import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  LanguageClient,
  RevealOutputChannelOn,
  ShowMessageNotification,
  State,
  type StaticFeature,
} from "vscode-languageclient/node";

import { showMessage } from "./actions";
import { isSupportedDocument, DOCUMENT_SELECTOR } from "./documents";
import { getExplicitSettings, CONFIG_SECTION, getServerPath } from "./settings";
import type { Status, StatusItem } from "./status";
import { provideItemsWithAlternatives } from "./suggest";

const STATUS_FEATURE: StaticFeature = {
  fillClientCapabilities(capabilities) {
    capabilities.experimental = { retrographStatus: true };
  },
  getState: () => ({ kind: "static" }),
  initialize() {},
  clear() {},
};

/** Manages the server process, which starts once the workspace is trusted and a supported document is open. */
export class Server {
  readonly #context: vscode.ExtensionContext;
  readonly #log: vscode.LogOutputChannel;
  readonly #status: StatusItem;
  #client: LanguageClient | undefined;
  /** Serializes starts and stops, so that at most one process runs. */
  #operationQueue = Promise.resolve();

  constructor(context: vscode.ExtensionContext, log: vscode.LogOutputChannel, status: StatusItem) {
    this.#context = context;
    this.#log = log;
    this.#status = status;
  }

  get isRunning(): boolean {
    return this.#client?.state === State.Running;
  }

  startIfNeeded(): Promise<void> {
    return this.#enqueueOperation(async () => {
      if (this.#client || !vscode.workspace.textDocuments.some(isSupportedDocument)) {
        return;
      }
      if (!vscode.workspace.isTrusted) {
        this.#status.show({ state: "untrusted", message: "The server starts when you trust this workspace." });
        return;
      }
      const command = getServerPath(this.#context);
      this.#client = this.#createClient(command);
      try {
        await this.#client.start();
      } catch (error) {
        this.#status.show({ state: "failed", message: `${command} failed to start: ${String(error)}` });
      }
    });
  }

  stop(): Promise<void> {
    return this.#enqueueOperation(async () => {
      const client = this.#client;
      this.#client = undefined;
      if (client?.state === State.Running) {
        await client.stop();
      }
    });
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.startIfNeeded();
  }

  async sendSettings(): Promise<void> {
    if (this.isRunning) {
      const settings = { [CONFIG_SECTION]: getExplicitSettings() };
      await this.#client?.sendNotification(DidChangeConfigurationNotification.type, { settings });
    }
  }

  /** Lets the server prefetch the context for the cursor position. */
  async sendCursorPosition(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (this.#client && this.isRunning && editor && isSupportedDocument(editor.document)) {
      const params = this.#client.code2ProtocolConverter.asTextDocumentPositionParams(
        editor.document,
        editor.selection.active,
      );
      await this.#client.sendNotification("retrograph/cursor", params);
    }
  }

  #createClient(command: string): LanguageClient {
    const client = new LanguageClient(
      CONFIG_SECTION,
      { command, args: ["--stdio"] },
      {
        documentSelector: DOCUMENT_SELECTOR,
        initializationOptions: getExplicitSettings,
        outputChannel: this.#log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        middleware: { provideInlineCompletionItems: provideItemsWithAlternatives },
      },
    );
    client.registerFeature(STATUS_FEATURE);
    client.onNotification(ShowMessageNotification.type, (message) => void showMessage(message));
    let hasSentPosition = false;
    client.onNotification("retrograph/status", async (status: Status) => {
      this.#status.show(status);
      // The client has sent the open documents by the time the server is ready.
      if (status.state === "ready" && !hasSentPosition) {
        hasSentPosition = true;
        await this.sendCursorPosition();
      }
    });
    client.onDidChangeState(({ newState }) => {
      void vscode.commands.executeCommand("setContext", "retrograph.isRunning", newState === State.Running);
      if (newState === State.Starting) {
        this.#status.show({ state: "loading", message: "starting" });
      } else if (newState === State.Stopped) {
        this.#status.show({ state: "stopped", message: "The server is not running." });
      }
    });
    return client;
  }

  #enqueueOperation(operation: () => Promise<void>): Promise<void> {
    this.#operationQueue = this.#operationQueue.then(operation).catch((error: unknown) => {
      this.#log.error(String(error));
    });
    return this.#operationQueue;
  }
}
