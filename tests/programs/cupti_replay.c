/* See fake_cupti.cpp, which must be a library for the collector to find it. */
int replay_main(char** argv);

int main(int argc, char** argv) { return argc >= 3 ? replay_main(argv) : 2; }
