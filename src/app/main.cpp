#include "app/cli/command.h"

int main(int argc, char** argv) { return vmfit::cli::run(argc, argv); }
