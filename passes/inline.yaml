doc: Writes calls out, so that later passes see through them. A graph whose code is loaded stays a function.
engine: inline
