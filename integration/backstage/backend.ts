// A stock Backstage catalog for the tests. With --module, it also loads the one in deploy/backstage.
import { createBackend } from '@backstage/backend-defaults';
import { createRequire } from 'node:module';
import chandlerModule from './module.ts';

const backend = createBackend();
backend.add(createRequire(import.meta.url)('@backstage/plugin-catalog-backend').default);
if (process.argv.includes('--module')) {
  backend.add(chandlerModule);
}
await backend.start();
