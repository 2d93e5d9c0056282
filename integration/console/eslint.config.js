import { load } from './packages.js';

const { browser, node } = load('globals');

export default [
  load('@eslint/js').configs.recommended,
  { languageOptions: { globals: browser }, rules: { eqeqeq: 'error', 'prefer-const': 'error', 'no-var': 'error' } },
  { files: ['integration/**'], languageOptions: { globals: node } },
];
