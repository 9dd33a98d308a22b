# Every fuzz_*.c here is a libFuzzer target. They link only with clang, as tools/fuzz sets it up.
found = run_command('find', meson.current_source_dir(), '-name', 'fuzz_*.c', '-printf', '%P\n', check: true)
foreach source : found.stdout().split()
  executable(source.replace('.c', ''), source,
    dependencies: fs_layer, link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
