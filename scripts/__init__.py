"""Steps of project.yml. Run each as `python -m scripts.NAME` from the root of the project."""
