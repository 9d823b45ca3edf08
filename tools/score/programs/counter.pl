# counter.pl PORT MODE fault|twin: a service with its own loop on select().
use strict;
use warnings;
use IO::Select;
use IO::Socket::INET;

my ($port, undef, $variant) = @ARGV;
my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 128) or die $!;
my $sockets = IO::Select->new($listener);
my $count = 0;

while (1) {
    for my $socket ($sockets->can_read) {
        if ($socket == $listener) {
            $sockets->add(scalar $listener->accept);
        } elsif (sysread $socket, my $request, 4096) {
            system "sleep", "0.12" if ++$count % 25 == 0 && $variant eq "fault";
            syswrite $socket, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
        } else {
            $sockets->remove($socket);
        }
    }
}
