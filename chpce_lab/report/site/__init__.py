"""Running the notebooks and building the HTML site from them."""
