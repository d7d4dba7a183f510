const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("quotient").get("command");
  client = new LanguageClient("quotient", "Quotient", { command, args }, { documentSelector: ["quotient"] });
  return client.start();
};

exports.deactivate = () => client?.stop();
