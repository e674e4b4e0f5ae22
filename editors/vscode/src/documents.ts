import * as vscode from "vscode";

/** Excludes the read-only side of a diff, whose old text would replace the file's in the index. */
export const DOCUMENT_SELECTOR = ["file", "untitled", "vscode-notebook-cell"].flatMap((scheme) => [
  { scheme, language: "python" },
  { scheme, language: "cpp" },
  // A `.h` file that is opened as C may be C++.
  { scheme, language: "c", pattern: "**/*.h" },
]);

export function isSupportedDocument(document: vscode.TextDocument): boolean {
  return vscode.languages.match(DOCUMENT_SELECTOR, document) > 0;
}
