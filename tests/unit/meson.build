# Every test_*.c here is a program that exits with 0.
found = run_command('find', meson.current_source_dir(), '-name', 'test_*.c', '-printf', '%P\n', check: true)
programs = []
foreach source : found.stdout().split()
  name = source.replace('.c', '').underscorify()
  program = executable(name, source, dependencies: fs_layer, build_by_default: false)
  test(name, program, timeout: 300)
  programs += program
endforeach
alias_target('unit-tests', programs)
