// Reads a JSON list of AsyncAPI documents, each as text, and prints the errors that AsyncAPI's parser finds in them.
import { createRequire } from 'node:module';
import { text } from 'node:stream/consumers';

const { Parser } = createRequire(`${process.env.CHANDLER_TEST_ASYNCAPI}/`)('@asyncapi/parser');

const errors = [];
for (const source of JSON.parse(await text(process.stdin))) {
  const { document, diagnostics } = await new Parser().parse(source);
  const found = diagnostics.filter(({ severity }) => severity === 0);
  errors.push(...found.map(({ path, message }) => `${path.join('/')}: ${message}`));
  if (!document && found.length === 0) errors.push('it gave no document');
}
process.stdout.write(JSON.stringify(errors));
