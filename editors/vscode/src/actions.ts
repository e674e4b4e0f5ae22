import * as vscode from "vscode";
import { MessageType, type ShowMessageParams } from "vscode-languageclient/node";

import { CONFIG_SECTION } from "./settings";

/** Adds a button, because VS Code truncates a message without one to a single line. */
export async function showMessage({ type, message }: ShowMessageParams): Promise<void> {
  const showNotification =
    type === MessageType.Error ? vscode.window.showErrorMessage : vscode.window.showInformationMessage;
  if (await showNotification(message, "Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", `${CONFIG_SECTION}.`);
  }
}

/** Shows the menu of the status bar item. */
export async function showActions(isRunning: boolean): Promise<void> {
  const isTrusted = vscode.workspace.isTrusted;
  const actions = [
    { label: "Manage workspace trust", command: "workbench.trust.manage", isAvailable: !isTrusted },
    { label: "Pause or resume", command: "retrograph.pause", isAvailable: isRunning },
    { label: "Open the source of the last suggestion", command: "retrograph.source", isAvailable: isRunning },
    { label: "Explain the last request", command: "retrograph.explain", isAvailable: isRunning },
    {
      label: "Settings",
      command: "workbench.action.openSettings",
      arguments: [`${CONFIG_SECTION}.`],
      isAvailable: true,
    },
    { label: "Show the log", command: "retrograph.log", isAvailable: true },
    { label: "Restart the server", command: "retrograph.restart", isAvailable: isTrusted },
  ];
  const selected = await vscode.window.showQuickPick(
    actions.filter((action) => action.isAvailable),
    { title: "retrograph" },
  );
  if (selected) {
    await vscode.commands.executeCommand(selected.command, ...(selected.arguments ?? []));
  }
}
