"""Train two small models on generated shapes, with and without attention. Nothing is downloaded."""

import attncli

for attention in "soft", "none":
    run = attncli.train(dataset="shapes", encoder="cnn", attention=attention, width=128)
    scores = attncli.load(run).evaluate("test")
    print(f"{attention}: {scores['exact_match']:.1f}% named exactly, pointing {scores['pointing']:.1f}%")
