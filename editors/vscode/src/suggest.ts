// The server returns alternatives on the second manual request at a position, but VS Code sends only one.

import * as vscode from "vscode";
import type { Middleware } from "vscode-languageclient/node";

let shouldDeferAlternatives = false;

/** Requests only the best suggestion. Alternatives are slower, so they are deferred until the user cycles to them. */
export async function triggerSuggestion(): Promise<void> {
  shouldDeferAlternatives = true;
  await retriggerInlineSuggest().finally(() => (shouldDeferAlternatives = false));
}

/** Replaces VS Code's "next suggestion" command, which would not request the deferred alternatives. */
export async function showAlternatives(): Promise<void> {
  await retriggerInlineSuggest();
  await vscode.commands.executeCommand("editor.action.inlineSuggest.showNext");
}

export const provideItemsWithAlternatives: Middleware["provideInlineCompletionItems"] = async (
  document,
  position,
  context,
  token,
  next,
) => {
  const isInvoked = context.triggerKind === vscode.InlineCompletionTriggerKind.Invoke;
  const isDeferred = isInvoked && shouldDeferAlternatives;
  void vscode.commands.executeCommand("setContext", "retrograph.alternativesDeferred", isDeferred);
  const items = await next(document, position, context, token);
  const needsAlternatives = isInvoked && !isDeferred && Array.isArray(items) && items.length === 1;
  return needsAlternatives && !token.isCancellationRequested ? next(document, position, context, token) : items;
};

async function retriggerInlineSuggest(): Promise<void> {
  await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
}
