"""The five typed tables of a study: fields, objects, features, design and predictions."""
