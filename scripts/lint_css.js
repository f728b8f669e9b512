// Check style sheets against the CSS grammar, and for variables that are never set: node lint_css.js FILE...
const fs = require("fs");
const css = require("css-tree");

for (const file of process.argv.slice(2)) {
  const text = fs.readFileSync(file, "utf8");
  const complain = (line, message) => {
    console.error(`${file}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const sheet = css.parse(text, {positions: true, onParseError: (error) => complain(error.line, error.message)});
  const declarations = css.findAll(sheet, (node) => node.type === "Declaration");
  const declared = new Set(declarations.map((each) => each.property));
  for (const {property, value, loc} of declarations) {
    const variables = css.generate(value).match(/(?<=var\()--[\w-]+/g) ?? [];
    for (const name of variables.filter((each) => !declared.has(each))) complain(loc.start.line, `${name} is not set`);
    if (property.startsWith("--")) continue;
    const error = variables.length > 0 ? css.lexer.checkPropertyName(property) : css.lexer.matchProperty(property, value).error;
    if (error) complain(loc.start.line, error.message);
  }
}
