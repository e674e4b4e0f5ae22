import * as vscode from "vscode";

import { showActions } from "./actions";
import { Server } from "./server";
import { CONFIG_SECTION } from "./settings";
import { StatusItem } from "./status";
import { showAlternatives, triggerSuggestion } from "./suggest";

let activeServer: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("retrograph", { log: true });
  const status = new StatusItem();
  const server = new Server(context, log, status);
  activeServer = server;
  context.subscriptions.push(
    log,
    status,
    // The language client registers the server's own commands.
    vscode.commands.registerCommand("retrograph.actions", () => showActions(server.isRunning)),
    vscode.commands.registerCommand("retrograph.suggest", triggerSuggestion),
    vscode.commands.registerCommand("retrograph.alternatives", showAlternatives),
    vscode.commands.registerCommand("retrograph.restart", () => server.restart()),
    vscode.commands.registerCommand("retrograph.log", () => {
      log.show();
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidOpenTextDocument(() => server.startIfNeeded()),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      const isAffected = (key: string) => event.affectsConfiguration(`${CONFIG_SECTION}.${key}`);
      // A process cannot unload ONNX Runtime, and each device uses a different build of it.
      if (["server", "runtime_library", "device"].some(isAffected)) {
        await server.restart();
      } else if (event.affectsConfiguration(CONFIG_SECTION)) {
        await server.sendSettings();
      }
    }),
    vscode.window.onDidChangeActiveTextEditor(() => server.sendCursorPosition()),
    vscode.window.onDidChangeTextEditorSelection(() => server.sendCursorPosition()),
  );
  void server.startIfNeeded();
}

export async function deactivate(): Promise<void> {
  await activeServer?.stop();
}
