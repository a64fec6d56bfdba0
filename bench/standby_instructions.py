"""The instructions that standing by, and a past attach, add to a CUDA launch. Needs x86-64 and an NVIDIA GPU."""

from turns import BUILD, Variant, report, turns_of_copies


def main() -> None:
    command, half = [str(BUILD / "bench" / "cuda_worker")], 3
    env = {"BENCH_STEPPER": str(BUILD / "bench" / "libsingle_step.so")}
    standby = Variant(command, True, env, ("--standby",), attached=True)
    counts = turns_of_copies({"bare": Variant(command, env=env), "standby": standby}, 2 * half, copies=4)
    # The driver now and then does more, such as taking a new buffer.
    bare = min(min(own) for own in counts["bare"])
    before = min(min(own[:half]) for own in counts["standby"])
    after = min(min(own[half:]) for own in counts["standby"])
    print(f"     CUDA launch: {bare:,.0f} instructions")
    report("CUDA launch, standby / bare", before / bare, 1.005)
    report("CUDA launch, after an attach / bare", after / bare, 1.01)


if __name__ == "__main__":
    main()
