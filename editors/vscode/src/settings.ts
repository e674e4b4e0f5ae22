import * as vscode from "vscode";

export const CONFIG_SECTION = "retrograph";

/** Omits VS Code's defaults, which would override `config.toml` and `.retrograph.toml`. */
export function getExplicitSettings(): Record<string, unknown> {
  const configuration = vscode.workspace.getConfiguration(CONFIG_SECTION);
  const entries = Object.keys(configuration).map((key) => {
    const values = configuration.inspect(key);
    return [key, values?.workspaceValue ?? values?.globalValue ?? ""] as const;
  });
  return Object.fromEntries(entries.filter(([key, value]) => key !== "server" && value !== ""));
}

export function getServerPath(context: vscode.ExtensionContext): string {
  const configuredPath = vscode.workspace.getConfiguration(CONFIG_SECTION).get<string>("server");
  return configuredPath || context.asAbsolutePath("server/retrograph");
}
