// Paths are from the top of the checkout, where `./run lint` runs it.
import js from '@eslint/js';
import globals from 'globals';

const MARKUP = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe', 'srcdoc'];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
      'no-restricted-properties': [
        'error',
        ...MARKUP.map((property) => ({ property, message: "The world's text must stay text." })),
      ],
    },
  },
  { files: ['tests/explorer/**'], languageOptions: { globals: globals.node } },
];
