"""Making studies: init, mining, strata, references and the demo."""
