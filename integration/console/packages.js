// The locked packages are installed outside the checkout, in the folder that integration/tools.sh names.

import { createRequire } from 'node:module';

export const load = createRequire(`${process.env.CHANDLER_TEST_CONSOLE}/`);
