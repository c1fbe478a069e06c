// Starts `smellscan server`. Everything else is the server's work.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

// By suffix, since each extension for templates or SQL gives its language another name.
const documentSelector = [
  { scheme: "file", language: "python" },
  { notebook: { pattern: "**/*.ipynb" }, language: "python" },
  { scheme: "file", pattern: "**/*.{html,htm,txt,xml,jinja,jinja2,j2,djhtml,sql}" },
];

let client;
let outputChannel;

async function start() {
  const command = vscode.workspace.getConfiguration("smellscan").get("path");
  const cwd = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  client = new LanguageClient(
    "smellscan",
    "smellscan",
    { command, args: ["server"], options: { cwd } },
    { documentSelector, outputChannel },
  );
  try {
    await client.start();
  } catch (error) {
    vscode.window.showErrorMessage(
      `Could not run "${command} server": ${error}. Install smellscan, or set smellscan.path.`,
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await stop();
  await start();
}

function activate(context) {
  outputChannel = vscode.window.createOutputChannel("smellscan", { log: true });
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("smellscan.restart", restart),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("smellscan") && restart()),
  );
  return start();
}

module.exports = { activate, deactivate: stop };
