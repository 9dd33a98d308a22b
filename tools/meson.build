tools_sources = []
subdir('cli')
subdir('http')
subdir('transfer')
