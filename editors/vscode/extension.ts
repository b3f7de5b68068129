// Starts `tuck lsp`, and gives its commands the arguments that only the editor knows.

import { commands, ExtensionContext, window, workspace } from "vscode";
import { ExecuteCommandSignature, LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("tuck.restart", restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tuck.path") && restart()),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.stop();
  }
}

async function restart(): Promise<void> {
  await deactivate();
  const settings = workspace.getConfiguration("tuck");
  const command = settings.get("path", "tuck");
  client = new LanguageClient(
    "tuck",
    { command, args: ["lsp"] },
    {
      documentSelector: [{ language: "tuck" }, { language: "yaml" }],
      initializationOptions: settings,
      synchronize: { configurationSection: "tuck" },
      middleware: { executeCommand },
    },
  );
  try {
    await client.start();
  } catch {
    void window.showErrorMessage(`Can't start \`${command} lsp\`. Install tuck, or name it in the setting tuck.path.`);
  }
}

/** A lens or a code action brings its own arguments. The palette brings none, and a menu only a `Uri`. */
async function executeCommand(command: string, given: unknown[], next: ExecuteCommandSignature): Promise<unknown> {
  if (typeof given[0] === "string") {
    return next(command, given);
  }
  if (command === "tuck.chooseModel") {
    const files = await workspace.findFiles("**/*.{tuck,onnx,tflite}");
    const items = files.map((uri) => ({ label: workspace.asRelativePath(uri), uri }));
    items.sort((a, b) => a.label.localeCompare(b.label));
    const picked = await window.showQuickPick(items, { title: "Measure pipelines on" });
    return picked && next(command, [picked.uri.toString()]);
  }
  const editor = window.activeTextEditor;
  if (!editor) {
    return next(command, []);
  }
  const { line, character } = editor.selection.active;
  return next(command, [editor.document.uri.toString(), { line, character }]);
}
