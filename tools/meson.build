tools_sources = []
subdir('benchmark')
subdir('cli')
subdir('http')
subdir('transfer')
