"""Each library as a contestant. We wrote these, and the libraries' authors have not seen them."""
